"""A cell means the same in a file, in a workbook and in a DataFrame."""

import dataclasses
import datetime
import json

import numpy as np
import pandas as pd
import pytest

from rbsmf_jax.io.read import read
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.support.errors import InputError

NAN = np.nan
DAYS = [datetime.datetime(2024, 1, 31), datetime.datetime(2023, 2, 1), datetime.datetime(1999, 12, 5)]
SINCE_1970 = [(day - datetime.datetime(1970, 1, 1)).days for day in DAYS]
DATE_FORMATS = [
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%m-%d-%y",
    ),
    *("%d/%m/%Y %H:%M", "%m/%d/%Y 12:00 AM", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y"),
]
CASES = [
    (["$1,234.50", "($12.00)", "-$3", "$-4", "$ 5"], [1234.5, -12, -3, -4, 5]),
    (["1.234,5", "12,5 €", "1 234 567", "−2", "7-"], [1234.5, 12.5, 1234567, -2, -7]),
    (["12%", "0.5 %", "-100%"], [0.12, 0.005, -1]),
    (["1,234", "771", "12,34,567", "CHF 1'234"], [1234, 771, 1234567, 1234]),
    (["1e3", "+.5", " 2 ", "-", "None", "#DIV/0!", ""], [1000, 0.5, 2, NAN, NAN, NAN, NAN]),
    (["NA", "EU", ""], [1, 0, NAN]),
    (["$ 12.00", " $ -   ", "$ (3.00)"], [12, 0, -3]),
    (["NA", "male", "female"], [NAN, 1, 0]),
    (["None", "mild"], [1, 0]),
    (["+", "-"], [0, 1]),
    (["x", ""], [1, 0]),
    (["TRUE", "false"], [1, 0]),
    (["May", "June"], [1, 0]),
    (["1", "2+"], [0, 1]),
    (["1-2", "3-5"], [0, 1]),
    (["01.02.2023", "n/a"], [SINCE_1970[1], NAN]),
    (["2024-01-31T02:00+02:00", "1 Feb 2023", "Dec 5th, 1999"], SINCE_1970),
    *(([day.strftime(form) for day in DAYS], SINCE_1970) for form in DATE_FORMATS),
]


def encoded(x):
    stored = json.dumps(dataclasses.asdict(Encoder.fit(x)))
    return Encoder(**json.loads(stored))(x)[0]


@pytest.mark.parametrize(("cells", "values"), CASES, ids=lambda cells: str(cells[0]))
def test_cells_have_one_meaning(tmp_path, cells, values):
    frame = pd.DataFrame({"a": 0.5, "b": cells * 4})
    frame.to_csv(tmp_path / "x.csv", index=False)
    frame.to_excel(tmp_path / "x.xlsx", index=False)
    for x in frame, frame.astype({"b": "string"}), *(read(path).x for path in tmp_path.iterdir()):
        np.testing.assert_allclose(encoded(x), [[0.5, value] for value in values * 4])


@pytest.mark.parametrize("seed", range(5))
def test_formatted_numbers_come_back(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=50) * 10.0 ** rng.integers(0, 9, 50)).round(2)
    for marks in (",.", ".,", " ,", "'.", "\xa0,"):
        cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
        np.testing.assert_array_equal(encoded(pd.DataFrame({"a": cells}))[:, 0], values)


def test_one_stray_spelling_does_not_turn_the_region_na_into_a_gap():
    assert Encoder.fit(pd.DataFrame({"a": ["NA", "EU", "APAC", "eu"]})).levels == [["apac", "eu", "na"]]


def test_stored_dates_and_durations():
    days = pd.Series([*DAYS, None])
    frame = pd.DataFrame({"a": days, "b": days.dt.tz_localize("UTC"), "c": days.dt.date, "d": days - DAYS[0]})
    since = np.array([*SINCE_1970, NAN])
    np.testing.assert_array_equal(encoded(frame).T, [since, since, since, (since - since[0]) * 86400])


def test_one_new_row_is_read_as_the_fit_was():
    frame = pd.DataFrame(
        {"day": ["31/01/2024", "01/02/2024"], "area": ["EU", "NA"], "spend": ["0,5", "1,234"]}
    )
    encoder = Encoder.fit(frame)
    np.testing.assert_array_equal(encoder(frame[1:])[0], encoder(frame)[0][1:])
    new = frame.assign(area=["APAC", "?"])
    assert encoder.unseen(new) == {"area": ["apac"]} and encoder(new)[1] == 2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "day or the month first"),
        (["31/01/2024", "01/31/2024"], "'31/01/2024' has the day first, and '01/31/2024' the month"),
        (["2024-01-31", "2024-02-31", "2024-03-01"], "row 1, column 'a': '2024-02-31' is not a date"),
        (["1", "2", "inf"], "row 2, column 'a' is infinite"),
    ],
)
def test_what_cannot_be_read_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        encoded(pd.DataFrame({"a": cells}))
