"""A later file is read as the fit's was, from Python and from the command line alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import scan
from fastlin.cli import main
from tests.files.support import gather, write


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


@pytest.fixture(params=["python", "command line"])
def fit(request, tmp_path, capsys):
    """Fits on a text. Returns a function from a later text to the values that reach the model."""
    model_path = str(tmp_path / "m.fastlin")

    def in_python(text, target, **options):
        encoder = fastlin.TableEncoder().fit(scan(write(tmp_path, text, "train"), target=target, **options))
        fastlin.save(encoder, model_path)
        encoder = fastlin.load(model_path)
        return lambda later, name: gather(scan(write(tmp_path, later))._fitted_to(encoder))[0][
            name
        ].to_pylist()

    def command(*words):
        capsys.readouterr()
        status, (out, err) = main([*map(str, words), "-q"]), capsys.readouterr()
        if status:
            raise ValueError(err)
        return out

    def on_command_line(text, target, **options):
        flags = []
        for name, value in options.items():
            flag, value = name.replace("_", "-"), value[0] if isinstance(value, list) else value
            flags += [f"--{'no-' * (not value)}{flag}" if isinstance(value, bool) else f"--{flag}={value}"]
        command("fit", write(tmp_path, text, "train"), "-t", target, "-o", model_path, *flags)

        def read(later, name):
            out = command("predict", model_path, write(tmp_path, later), "--keep", name)
            cells = [line.split(",")[0] for line in out.splitlines()[1:]]
            return [
                None if not cell else pd.Timestamp(cell) if ":" in cell else float(cell) for cell in cells
            ]

        return read

    return in_python if request.param == "python" else on_command_line


GERMAN = lines(
    "a\tk\ty", *(f"{v:,}".replace(",", ".") + f"\t{v % 3},5\t{v % 2}" for v in range(500, 4500, 97))
)


def test_the_decimal_mark_of_the_fit_settles_what_is_ambiguous(fit):
    read = fit(GERMAN, "y")
    for delimiter in "\t;,":
        assert read(lines("a k", "4.200 1").replace(" ", delimiter), "a") == [4200]
    assert read(lines("a;k", "4,200;1"), "a") == [4.2]
    assert read(lines("a,k", "4.200,1.5"), "a") == [4.2]


def test_a_file_that_was_saved_anew_with_commas_has_points(fit):
    read = fit(lines("a;k;y", "1,25;1;0", "2,5;2;1"), "y")
    assert read(lines("a,k", "1.125,1"), "a") == [1.125]


def test_the_order_of_dates_is_the_fits(fit):
    read = fit(lines("day,k,y", "13/02/2024,1,0", "01/03/2024,2,1"), "y")
    assert read(lines("day,k", "01/02/2024,1"), "day") == [pd.Timestamp(2024, 2, 1)]
    assert read(lines("day,k", "01/02/2024,1", "01/13/2024,1"), "day")[0] == pd.Timestamp(2024, 1, 2)


@pytest.mark.parametrize(
    ("then", "alike", "value", "others"),
    [
        ("{} kg", "7", 7, ["900 g", "900g", "5%"]),
        ("${}", "7 $", 7, ["€7"]),
        ("{}%", "7%", 0.07, ["7", "0.07"]),
        ("{}", "$7", 7, ["7 kg", "7%"]),
    ],
)
def test_units_are_the_fits(fit, then, alike, value, others):
    read = fit(lines("mass,k,y", *(f"{then.format(v)},{v % 3},{v % 2}" for v in range(2, 9))), "y")
    assert read(lines("mass,k", f"{alike},1"), "mass") == [value]
    for cell in others:
        with pytest.raises(ValueError, match=f"line 2, column 'mass'.*unit.*{then.strip('{} $')}.* the fit"):
            read(lines("mass,k", f"{cell},1"), "mass")


@pytest.mark.parametrize(
    ("first", "second"), [("1 kg", "900 g"), ("5", "5%"), ("0.9", "900 g"), ("$1", "€1")]
)
def test_the_files_of_one_scan_share_a_unit(tmp_path, first, second):
    paths = [
        write(tmp_path, lines("mass,k", f"{cell},1"), f"{i}.csv") for i, cell in enumerate([first, second])
    ]
    with pytest.raises(ValueError, match=r"\d.csv, line 2, column 'mass'.* unit .*\d.csv"):
        gather(scan(paths))


ROWS = ["1.5 2 3", "2.5 3 4", "3.5 4 5"]
LABELLED = [f"{row} {label}" for row, label in zip(ROWS, "aba", strict=True)]


def test_the_lines_that_the_fit_skipped_are_skipped_where_they_are(fit):
    read = fit(lines("Plot 7", "1 2", *LABELLED), -1, skip_lines=2, delimiter=" ")
    for later in lines("Plot 8", "3 4", *LABELLED), lines(*LABELLED), lines(*LABELLED).replace(" ", ","):
        assert read(later, "0") == [1.5, 2.5, 3.5]


def test_the_options_of_the_fit_serve_only_where_they_suit(fit):
    table = lines("a b c y", *LABELLED, "-999 1 1 b")
    text = lines("1 2 3 4", table + "checked by 2 people").replace(" ", ":")
    read = fit(text, "y", delimiter=":", skip_lines=1, skip_footer=1, missing=["-999"])
    for later in text, text.replace(":", ";"), table.replace(" ", ":"), table.replace(" ", ","):
        assert read(later, "a") == [1.5, 2.5, 3.5, None]


def test_a_skipped_line_that_looked_like_data_is_never_guessed_at(fit):
    read = fit(text := lines("a b c y", *LABELLED, "7.5 9 12 all"), "y", skip_footer=1)
    assert read(text, "a") == [1.5, 2.5, 3.5]
    with pytest.raises(ValueError, match="skip.footer.1 or .*skip.footer.0"):
        read(lines("a b c y", *LABELLED), "a")


def test_names_that_are_numbers(fit):
    read = fit(text := lines("30,20,10", "1,2,0", "3,4,1"), -1, header=True)
    assert read(text, "30") == [1, 3]


@pytest.mark.parametrize("name", ["LogisticRegression", "GaussianNB", "NaiveBayes", "pipeline"])
def test_every_kind_of_model_reads_by_its_schema(tmp_path, name):
    is_pipeline = name == "pipeline"
    model = (
        make_pipeline(fastlin.TableEncoder(), fastlin.GaussianNB())
        if is_pipeline
        else getattr(fastlin, name)()
    )
    model.fit(scan(write(tmp_path, GERMAN), target="y"))
    later = scan(write(tmp_path, lines("a;k", "4.200;1"), "later.csv"))
    np.testing.assert_array_equal(
        model.predict_proba(later), model.predict_proba(pd.DataFrame({"a": [4200.0], "k": [1.0]}))
    )


def test_a_code_page_that_the_fit_was_given_is_no_guess_later(tmp_path, capsys):
    text = lines("town,y", "Plzeň,0", "Ústí,1")
    model = fastlin.NaiveBayes().fit(
        scan(write(tmp_path, text, encoding="iso8859-2"), target="y", encoding="iso8859-2")
    )
    fastlin.save(model, path := tmp_path / "m.fastlin")
    later = write(tmp_path, lines("town", "Šumperk"), encoding="iso8859-2")
    assert main(["predict", str(path), str(later), "--keep", "town", "-o", str(tmp_path / "out.csv")]) == 0
    assert "Šumperk" in (tmp_path / "out.csv").read_text("utf-8") and "guess" not in capsys.readouterr().err


def test_the_file_of_the_fit_is_not_scanned_again(tmp_path):
    dataset = scan(write(tmp_path, GERMAN), target="y")
    assert dataset._fitted_to(fastlin.TableEncoder().fit(dataset)) is dataset


def test_every_row_is_predicted(tmp_path):
    model = fastlin.NaiveBayes().fit(
        scan(write(tmp_path, lines("a,y", "1,0", "2,0", "8,1", "9,1")), target="y")
    )
    scores = model.predict_proba(scan(write(tmp_path, lines("a", "9", "", "1", ""), "later.csv")))
    np.testing.assert_allclose(scores[:, 1], [1, 0.5, 0, 0.5], atol=1e-9)
