import pyarrow as pa
import pytest

from spillover_jobs.build.regions import Gazetteer

BUILT_IN = Gazetteer()


@pytest.mark.parametrize(
    ("location", "region"),
    [
        ("Imphal, Manipur", "India: north-east"),
        ("GUWAHATI - ASSAM", "India: north-east"),
        ("kochi,kerala, India", "India: south"),
        ("नई दिल्ली, भारत", "India: north"),
        ("Punjab, India", "India: north"),
        ("Chennai, TN", "India: south"),
        ("Mumbai, IN", "India: west"),
        ("India 🇮🇳", "India"),
        ("Hyderabad, Pakistan", "Pakistan"),
        ("Lahore, Punjab", "Pakistan"),
        ("Paris, Texas", "United States: south"),
        ("Birmingham, AL", "United States: south"),
        ("San Mateo, CA", "United States: west"),
        ("Toronto, CA", "Canada"),
        ("London, ON", "Canada"),
        ("Santa Fe, New Mexico", "United States: west"),
        ("Washington, D.C.", "United States: south"),
        ("Indiana, U.S.A.", "United States: midwest"),
        ("U.S.", "United States"),
        ("Sao Paulo", "Brazil"),
        ("México DF", "Mexico"),
        ("come and join us", None),
        ("in or out", None),
        ("", None),
    ],
)
def test_built_in_regions(location, region):
    assert BUILT_IN.region(location) == region


def test_own_regions_replace_the_built_in_ones():
    gazetteer = Gazetteer({"coast": ["Mombasa", "Lamu Island"], "zone: 1": ["Nairobi"]})
    locations = pa.array(["lamu island, Kenya", None, "Delhi", "Nairobi", "Austin, TX"])
    assert gazetteer.regions(locations).to_pylist() == ["coast", None, None, "zone: 1", None]
