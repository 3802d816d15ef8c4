from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other():
    """Lazy imports count, and those for type checkers. The layers are `lint-imports`' job."""
    graph = grimp.build_graph("hpcosmo", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "hpcosmo.compute.gpu" in imports["hpcosmo.pipeline.device"]  # a lazy one
    TopologicalSorter(imports).prepare()  # its error names the files of a circle
