from dataclasses import replace

from localshapeseg.phantoms import generate_mr_stack


def test_input_problems_survive_the_volume_node(host):
    from LocalShapeSegLib.scene.volumes import add_scan, read_scan

    problems = ("Slice 3 is missing.",)
    volume = add_scan(replace(generate_mr_stack(0).scan, input_problems=problems))
    assert read_scan(volume).input_problems == problems
