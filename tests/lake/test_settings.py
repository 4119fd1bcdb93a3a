import pytest

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings, documented_fields, load_settings


def test_assignments_override_the_file_and_keep_its_other_keys(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("seed: 3\ntraining:\n  workers: 2\n  device: cpu\nlake:\n", "utf-16")
    settings = load_settings(file, ["training.workers=4"])
    assert (settings.seed, settings.training.workers, settings.training.device) == (3, 4, "cpu")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.worker=2", "Unknown setting training.worker. Did you mean training.workers?"),
        ("trainig.workers=2", "Unknown setting trainig.workers. Did you mean training.workers?"),
        ("training.workers=0", "Setting training.workers: Input should be greater than 0"),
        ("seed", "--set takes key=value"),
        ("seed=[1", "not valid YAML"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError) as error:
        load_settings(None, [assignment])
    assert message in str(error.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot read the settings file"):
        load_settings(tmp_path / "absent.yaml")


def test_every_setting_is_documented_and_survives_a_commit_row():
    assert [key for key, field in documented_fields() if not field.description] == []
    assert Settings().updated(Settings().model_dump(mode="json")).model_dump() == (
        Settings().model_dump()
    )
