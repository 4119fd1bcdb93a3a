"""The words around a verdict. VADER gives none of them a valence or lets them alter one."""

from collections.abc import Sequence
from dataclasses import dataclass

from spillover.simulators.tweets.accounts import COMMUNITIES, HOMES
from spillover.simulators.tweets.timeline import home_community


@dataclass(frozen=True)
class Theme:
    labels: Sequence[str]
    """For hashtags."""
    subjects: Sequence[str]
    hindi: Sequence[str]


def _theme(labels: str, subjects: str, hindi: str) -> Theme:
    return Theme(labels.split(), subjects.split(", "), hindi.split())


THEMES = (
    _theme(
        "Farmers Harvest Crops Irrigation",
        "crop prices, farm loans, irrigation canals, wheat procurement, monsoon sowing, "
        "fertiliser subsidy, grain markets, dairy farmers, seed supply, harvest storage",
        "किसान फसल सिंचाई मंडी खाद",
    ),
    _theme(
        "Jobs Wages Budget Trade",
        "factory jobs, minimum wages, income tax, export orders, bank lending, job training, "
        "startup funding, budget spending, fuel tax, pension funds",
        "रोज़गार वेतन बजट व्यापार उद्योग",
    ),
    _theme(
        "Roads Rail Metro Transit",
        "highway tolls, metro lines, railway stations, bus routes, bridge repairs, train fares, "
        "airport expansion, rural roads, traffic signals, freight corridors",
        "सड़क रेल मेट्रो पुल यातायात",
    ),
    _theme(
        "Schools Campus Exams Teachers",
        "school meals, teacher hiring, exam results, college fees, student hostels, textbooks, "
        "university seats, classroom sizes, school libraries, student loans",
        "शिक्षा विद्यालय परीक्षा छात्र शिक्षक",
    ),
    _theme(
        "Clinics Hospitals Nurses Medicine",
        "hospital beds, village clinics, medicine prices, nurse staffing, vaccine drives, "
        "ambulance services, doctor visits, health insurance, maternity wards, hospital queues",
        "अस्पताल दवा स्वास्थ्य टीका इलाज",
    ),
    _theme(
        "Water Rivers Forests Climate",
        "river embankments, drinking water, forest cover, air quality, solar panels, "
        "groundwater levels, plastic recycling, coal mining, water tankers, wetland maps",
        "पानी नदी जंगल हवा बिजली",
    ),
    _theme(
        "Ballot Turnout Voters Polls",
        "voter rolls, polling booths, ballot counting, exit polls, candidate lists, voter turnout, "
        "campaign rallies, seat forecasts, coalition talks, postal ballots",
        "मतदान चुनाव उम्मीदवार मतदाता रैली",
    ),
)

FRAMES = (
    "{a} and {b}: {verdict}.",
    "Reading about {a} and {b}. It all looks {verdict}.",
    "My view on {a}, {b} & {c}: {verdict}.",
    "The manifesto on {a} and {b} sounds {verdict}.",
    "Heard the speech on {a}. The part on {b} was {verdict}.",
    "First {a}, then {b}, now {c}. In a word, {verdict}.",
    'They said "{a} before {b}" today, which seems {verdict}.',
    "New figures on {a} and {b} are out.\nThey look {verdict}.",
    "Spent the morning going through the district report on {a}, with its tables on {b} and its "
    "chapter on {c}. On the whole it is {verdict}.",
    "Our town hall took up {a} and {b} for two hours, and {c} came up at the end. People there "
    "called the plan {verdict}.",
)
HINDI_FRAMES = (
    "{a} और {b} पर आज चर्चा हुई।",
    "इस बार {a}, {b} और {c} ही मुद्दा है।",
    "{a} के साथ {b} पर भी बात होनी चाहिए।",
    "हमारे ज़िले में {a} और {c} का हाल देखिए।",
)
_SUFFIXES = ("", "2019", "Debate", "Now", "First", "Watch", "Agenda", "Vote", "Plan", "Talk")


def theme_of(hashtag: int) -> Theme:
    return THEMES[hashtag % len(THEMES)]


def hashtag_names(count: int) -> list[str]:
    """Names such as `AssamRiversDebate`, after the home community and theme; a few in Hindi."""
    places = [[state.replace(" ", "") for state in home] for home in HOMES] + [["India"]]
    names: dict[str, None] = {}
    for hashtag in range(count):
        theme, place = theme_of(hashtag), places[home_community(hashtag)]
        turn = hashtag // ((COMMUNITIES + 1) * len(THEMES))
        if hashtag % 17 == 5:
            name = f"{theme.hindi[turn % len(theme.hindi)]}_चर्चा"
        else:
            label = theme.labels[(hashtag + turn) % len(theme.labels)]
            name = place[hashtag % len(place)] + label + _SUFFIXES[turn % len(_SUFFIXES)]
        names[f"{name}_{hashtag}" if name in names else name] = None
    return list(names)
