from hpcosmo.cli import main

main()
