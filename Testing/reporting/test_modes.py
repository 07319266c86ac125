import pytest

from localshapeseg.reporting.modes import create_mode_tiles


@pytest.mark.parametrize(("fixture_name", "mean_tile_count"), [("stack_model", 1), ("volume_model", 3)])
def test_each_family_shows_its_mean_and_modes_that_move_a_contour(request, fixture_name, mean_tile_count):
    model = request.getfixturevalue(fixture_name)
    rows = create_mode_tiles(model.prior, model.structures)
    assert list(rows) == list(model.prior.mode_counts)
    for tiles in rows.values():
        assert sum(tile.title.startswith("mean and mask") for tile in tiles) == mean_tile_count
        contours = tiles[mean_tile_count].contours
        minus, plus = ({c.svg_path for c in contours if c.is_dotted is is_dotted} for is_dotted in (True, False))
        assert minus != plus
