import numpy as np
import pandas as pd
import pytest

import spillover
from spillover.arguments import with_checked_arguments

TABLE = pd.DataFrame({"a": [0, 1], "y": [1, 2]})
STUDY = {"units": TABLE, "treatment": "a", "outcome": "y"}


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("effects", {"lake": None}, "argument lake"),
        ("effects", {"lake": 5}, "argument lake"),
        ("effects", STUDY | {"units": 5}, "no table"),
        ("effects", STUDY | {"units": TABLE["a"]}, "no table"),
        ("effects", STUDY | {"treatment": ["a"]}, "argument treatment"),
        ("effects", STUDY | {"treatment": TABLE["a"]}, "argument treatment"),
        ("effects", STUDY | {"covariates": [None]}, "argument covariates"),
        ("effects", STUDY | {"name": ["x"]}, "argument name"),
        ("effects", STUDY | {"directed": "perhaps"}, "argument directed"),
        ("effects", {"unit": TABLE}, "unexpected keyword argument 'unit'"),
        ("effects", {"settings": ["seed=1"]}, "argument settings"),
        ("effects", {"config": 3}, "argument config"),
        ("policy", {"p": "half"}, "argument p"),
        ("recommend", {"interactions": {"user_id": [1]}}, "no table"),
        ("bounds", {"items": None}, "argument items"),
        ("bounds", {}, "missing a required"),
        ("ingest", {"dumps": TABLE.to_numpy()}, "argument dumps"),
        ("open_lake", {"id": []}, "argument id"),
        ("to_data", {"before": []}, "argument before"),
        ("write_graphml", {"out": None}, "argument out"),
    ],
)
def test_a_wrong_argument_raises_our_own_error(function, arguments, message, tmp_path):
    with pytest.raises(spillover.InputError, match=message):
        getattr(spillover, function)(**{"lake": tmp_path / "lake"} | arguments)


def test_an_unknown_option_of_a_simulator_is_named(tmp_path):
    with pytest.raises(spillover.InputError, match="'colour'"):
        spillover.simulate("epidemic", tmp_path, users=100, colour="red")


def test_arrays_and_lone_values_stand_for_lists():
    @with_checked_arguments
    def echo(names: list[str], shares: list[float], user: str):
        return names, shares, user

    assert echo(TABLE.columns, 0.5, np.int64(7)) == (["a", "y"], [0.5], "7")
    assert echo("a", np.array([0.5]), "x") == (["a"], [0.5], "x")
