"""Files as they were saved give the table of a clean one."""

import bz2
import csv
import gzip
import io
import lzma
import time
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastlin
from tests.files.support import gather, overrides, read, write

CLEAN = "size,town,y\n1.5,Köln,0\n2000.25,Paris,1\n-3,Köln,1\n4,Rome,0\n"
TABLE = {"size": [1.5, 2000.25, -3, 4], "town": ["Köln", "Paris", "Köln", "Rome"]}
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")

SAVED = {
    "tabs": (CLEAN.replace(",", "\t"), {"delimiter": "\t"}),
    "bars": (CLEAN.replace(",", "|"), {"delimiter": "|"}),
    "aligned": (CLEAN.replace(",", "   ").replace("\n", "\n  "), {"delimiter": " "}),
    "decimal commas": (SEMICOLONS.replace(".", ","), {"delimiter": ";", "decimal": ","}),
    "thousands points": (SEMICOLONS.replace(".", ",").replace("2000", "2.000"), {"thousands": "."}),
    "thousands blanks": (SEMICOLONS.replace(".", ",").replace("2000", "2\u202f000"), {"thousands": " "}),
    "thousands commas": (CLEAN.replace("2000.25", '"2,000.25"'), {"thousands": ",", "decimal": "."}),
    "sep line": ("sep=:\r\n" + CLEAN.replace(",", ":"), {"delimiter": ":", "skip_lines": 1}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "cr cr lf": (CLEAN.replace("\n", "\r\r\n"), {}),
    "no last line end": (CLEAN[:-1], {}),
    "dos end mark": (CLEAN + "\x1a", {}),
    "title": ('Sales "so far, 2024\n\n' + CLEAN, {"skip_lines": 2}),
    "padded title": ("Sales,,\n,,\n" + CLEAN, {"skip_lines": 2}),
    "export details": ("Exported by,Ann\nRows,4\n" + CLEAN, {"skip_lines": 2}),
    "wide export details": ("Made by,Ann,Sales\n\n" + CLEAN, {"skip_lines": 2}),
    "tabs as padding": (CLEAN.replace(",", ",\t"), {"delimiter": ","}),
    "comments": ("# one, two, three\n# four\n" + CLEAN, {"skip_lines": 2}),
    "commented header": ("# note\n# " + CLEAN, {"skip_lines": 1}),
    "groups above names": ("House,,Result\n" + CLEAN, {"skip_lines": 1}),
    "blank rows": (CLEAN.replace("\n-3", '\n\n  \n,,\n"","",""\n-3') + ",,\n\n", {}),
    "padded cells": (CLEAN.replace(",", " , "), {}),
    "padded quotes": (CLEAN.replace(",Paris,", ', "Paris" , '), {}),
    "single quotes": (CLEAN.replace("Köln", "'Köln'").replace("Rome", "'Rome'"), {"quote": "'"}),
    "trailing delimiters": (CLEAN.replace("\n", ",\n"), {"columns": ["size", "town", "y"]}),
    "trailing in rows": (HEADER + "\n" + BODY.replace("\n", ",\n"), {}),
    "trailing in header": (HEADER + ",\n" + BODY, {}),
    "trailing once": (CLEAN.replace("Paris,1", "Paris,1,,"), {}),
    "pandas index": ("".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())), {}),
    "r row names": (HEADER + "\n" + "".join(f"{i},{line}\n" for i, line in enumerate(BODY.split(), 1)), {}),
    "loose accents": (CLEAN.replace("ö", "o\u0308", 1), {}),
    "accountant": (CLEAN.replace("-3", "(3)"), {}),
    "labels with a point": (CLEAN.replace(",1\n", ",1.0\n"), {}),
}


def assert_clean(dataset):
    X, y, _ = gather(dataset)
    assert X.to_pydict() == TABLE
    assert y.tolist() == [0, 1, 1, 0] and y.dtype == "int64"


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_is_the_clean_table(tmp_path, name):
    text, expected = SAVED[name]
    path = write(tmp_path, text)
    dataset = fastlin.scan(path, target=-1)
    assert_clean(dataset)
    assert {key: dataset.detected[key] for key in expected} == expected
    assert_clean(fastlin.scan(path, target="y", **overrides(dataset)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode(tmp_path, encoding):
    dataset = fastlin.scan(write(tmp_path, "x,name\r\n1,Köln 東京\r\n2,plain\r\n", encoding=encoding))
    assert gather(dataset)[0].to_pydict() == {"x": [1, 2], "name": ["Köln 東京", "plain"]}
    assert dataset.detected["encoding"] == encoding


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1252", word) for word in ("café", "été", "Größe", "Ærø", "é", "São")),
        *(("cp1250", word) for word in ("Plzeň", "Łódź", "Győr")),
        *(("gbk", word) for word in ("青绿", "北京市朝阳区")),
        ("cp949", "아니오"),
        ("cp1251", "Москва"),
    ],
)
def test_a_code_page_is_named_as_a_guess(tmp_path, encoding, word):
    path = write(tmp_path, f"x,name\r\n1,{word}\r\n2,plain\r\n", encoding=encoding)
    with pytest.warns(UserWarning, match=f"data.csv .* is a guess.*'{word}'.*encoding="):
        assert read(path)["name"] == [word, "plain"]
    assert read(path, encoding=encoding)["name"] == [word, "plain"]


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "£"), ("cp1252", "très"), ("cp932", "リンゴです")])
def test_a_guess_that_may_be_wrong_shows_the_word_as_it_is_read(tmp_path, encoding, word):
    with pytest.warns(UserWarning, match="is a guess") as caught:
        (found,) = read(write(tmp_path, f"x,name\n1,{word}\n", encoding=encoding))["name"]
    assert found.split()[0] in str(caught[0].message)


def test_an_encoding_that_shows_far_down_is_detected_and_reported(tmp_path, small_chunks):
    dataset = fastlin.scan(write(tmp_path, "x,name\n" + "1,a\n" * 900 + "2,café\n", encoding="cp1252"))
    assert dataset.detected["encoding"] == "utf-8"
    with pytest.warns(UserWarning, match="is a guess.*'café'"):
        assert gather(dataset)[0]["name"].to_pylist() == ["a"] * 900 + ["café"]
    assert dataset.detected["encoding"] in ("cp1252", "cp1250")


def test_a_bad_byte_in_utf8_is_located(tmp_path, small_chunks):
    path = write(tmp_path, "x,name\n1,é\n".encode() + b"1,a\n" * 900 + b"2,caf\xe9\n")
    with pytest.raises(ValueError, match=r"data.csv, line 903, column 'name': .*not valid utf-8.*encoding="):
        read(path)
    assert read(path, encoding="latin-1")["name"][-1] == "café"


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed(tmp_path, compress):
    assert_clean(fastlin.scan(write(tmp_path, compress(CLEAN.encode("utf-16")), "data"), target="y"))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,a\n2,b\n", ["0", "1"]),
        ("1,5;2,5;a\n3,5;4,5;b\n", ["0", "1", "2"]),
        ("a,x\nb,y\na,y\n", ["0", "1"]),
        ("?,a\n2,b\n3,c\n", ["0", "1"]),
        ("1,a,\n2,b,\n", ["0", "1"]),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"]),
        ("0,1,2\n0.5,1.5,1\n0.25,2,0\n", ["0", "1", "2"]),
        ("0,1,y\n0.5,1.5,a\n0.25,2,b\n", ["0", "1", "y"]),
        ("0,1,a\n0.5,1.5,a\n0.25,2,b\n", ["0", "1", "2"]),
        (",0,1\n0,0.5,1\n1,0.25,0\n", ["0.1", "0", "1"]),
        ("kind,400,410,420\n" + "a,3,2,1\nb,1,1,1\n" * 6, ["kind", "400", "410", "420"]),
        ("a,a,,a.1,a\n1,2,3,4,5\n", ["a", "a.2", "2", "a.1", "a.3"]),
        ('"two\nlines",b\n1,2\n', ["two\nlines", "b"]),
        ("Title\nSubtitle\nRemark\nx,y\n1,2\n", ["x", "y"]),
        ("Made by,Ann\n\na,b,c\nu,v,w\nu,v,x\n", ["a", "b", "c"]),
        ("text,spam\nwin now,spam\nhello,ham\n", ["text", "spam"]),
        ("x,y\n1,2\n\nbad,row\n3,4\n", ["x", "y"]),
        ("Sales, 2024\nBy Ann, Jo\nx;t;y\n" + "1,5;a;no\n" * 400, ["x", "t", "y"]),
        ("x;t;y\n" + "1,5;Lee, Ann;no\n" * 400, ["x", "t", "y"]),
        ("#,b\n1,2\n2,3\n", ["#", "b"]),
        ("x,tags\n1,a;b\n2,c;d\n", ["x", "tags"]),
        ('text\nsee you soon\n"yes, do"\nwait; what\n', ["text"]),
        ("first name\nAnn Lee\nJo Doe\n", ["first name"]),
    ],
)
def test_headers(tmp_path, text, names):
    assert fastlin.scan(write(tmp_path, text)).detected["columns"] == names


def test_the_names_that_the_user_gives_settle_the_header(tmp_path):
    path = write(tmp_path, "ham\tSee you\nspam\tWin now\n")
    assert read(path, columns=["1"]) == {"1": ["See you", "Win now"]}
    assert read(write(tmp_path, "a,b\na,c\n"), target="a") == {"b": ["c"]}


def test_each_guess_can_be_overridden(tmp_path):
    path = write(tmp_path, "a,b\n1,2\n# note\n3,4\n5,6\n")
    assert read(path, header=False, comment="#", types={0: "text", 1: "text"})["0"] == ["a", "1", "3", "5"]
    assert read(path, skip_lines=3, header=True) == {"3": [5], "4": [6]}
    assert read(path, comment="#", skip_footer=1, missing=["3"]) == {"a": [1, None], "b": [2, 4]}
    assert read(path, delimiter=";") == {"a,b": ["1,2", "# note", "3,4", "5,6"]}
    with pytest.raises(ValueError, match="line 3.*comment='#'"):
        read(path)


@pytest.mark.parametrize("footer", ["Total,,2", "(4 rows)", "Source: the census,,", "\n# end\n# of file"])
def test_a_footer_is_reported(tmp_path, footer):
    path = write(tmp_path, CLEAN + footer)
    with pytest.warns(UserWarning, match="line [67]: .* begins a footer"):
        dataset = fastlin.scan(path, target="y")
    assert_clean(dataset)
    assert_clean(fastlin.scan(path, target="y", skip_footer=dataset.detected["skip_footer"]))


@pytest.mark.parametrize("rows", range(250, 258))
def test_a_footer_is_found_wherever_the_chunks_end(tmp_path, small_chunks, rows):
    dataset = fastlin.scan(write(tmp_path, "x,y\n" + "1,2\n" * rows + "Total,9\nEnd of report\n"))
    with pytest.warns(UserWarning, match=f"line {rows + 2}: 'Total,9'"):
        assert len(gather(dataset)[0]) == rows
    assert dataset.detected["skip_footer"] == 2


def test_a_level_called_total_is_no_footer(tmp_path):
    assert read(write(tmp_path, "a,b\nTotal,1\nPart,2\nTotal,3\n"))["b"] == [1, 2, 3]


def test_quotes_that_are_text(tmp_path):
    texts = ['"Hi" she said', '"open', "plain", 'a 5" disk', 'closed"']
    path = write(tmp_path, "".join(f"ham\t{text}\n" for text in texts))
    assert read(path)["1"] == texts


def test_stray_and_escaped_quotes(tmp_path):
    path = write(tmp_path, 'x,t\n1,a 5" disk\n2,"b, c"\n3,"say \\"hi\\" now, ok"\n4,7" tape\n')
    assert read(path)["t"] == ['a 5" disk', "b, c", 'say "hi" now, ok', '7" tape']


@pytest.mark.parametrize(
    ("delimiter", "rows", "message"),
    [
        (",", '2,"open\n3,b\n4,"c"\n', "column 't': the cell opens a quote"),
        (",", '2,"open\n3,b\n', "column 't': the cell opens a quote"),
        ("\t", '2,"open\n3,b\n4,shut"\n', "lines that look like rows"),
        (",", "2\n", "column 't': the row has 1 cell and the table has 2"),
        (",", "2,a,b\n", "the row has 3 cells"),
        (",", "x,t\n1,a\n", "repeats the header"),
    ],
)
def test_no_row_is_lost_to_a_fault(tmp_path, small_chunks, delimiter, rows, message):
    text = 'x,t\n\n1,"two\nlines"\n' + "1,a\n" * 500 + rows
    with pytest.raises(ValueError, match=f"line 505.*{message}"):
        read(write(tmp_path, text.replace(",", delimiter)))


def test_limits(tmp_path, monkeypatch, small_chunks):
    with pytest.raises(ValueError, match="line 1: 100,002 columns are more than the limit"):
        fastlin.scan(write(tmp_path, "1," * 100_001 + "1\n"))
    monkeypatch.setattr("fastlin.io._readers.limits.MAX_LINE_BYTES", 2000)
    for rest in ("1," + "a" * 9000, '1,"' + "a\n" * 4000):
        with pytest.raises(ValueError, match="line 202.*longer than the limit of 2,000"):
            read(write(tmp_path, "x,t\n" + "1,a\n" * 200 + rest))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "piece"),
    [("", "a"), ("x,t\n1,a\n2,", "a"), ("x,t\n" + "1,a\n" * 9999 + '2,"', "abcdefg\n")],
    ids=["first", "later", "quoted"],
)
def test_a_line_over_the_limit_is_refused_quickly(tmp_path, start, piece):
    path = write(tmp_path, start + piece * ((66 << 20) // len(piece)) + "\n")
    before = time.process_time()
    with pytest.raises(ValueError, match="longer than the limit"):
        read(path)
    assert time.process_time() - before < 1
    path.unlink()


def test_a_cell_longer_than_a_chunk(tmp_path, small_chunks):
    cell = "word, word\n" * 300 + "end"
    assert read(write(tmp_path, f'x,t\n1,a\n2,"{cell}"\n3,b\n'))["t"] == ["a", cell, "b"]


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.text('a,;\t"\n\\é ', max_size=40), min_size=2, max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, texts, delimiter, quoting):
    rows = [(i, f"<{text}>") for i, text in enumerate(texts)]
    csv.writer(buffer := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("i", "t"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastlin.io._readers.csv.reader.CHUNK_BYTES", 64)
        table = read(write(tmp_path_factory.getbasetemp(), buffer.getvalue()), quote='"')
    assert list(zip(table["i"], table["t"], strict=True)) == rows


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.sampled_from(list(b',;\t"\r\n\0 #.-\xff\xc3a1'))), max_size=8)
)
@pytest.mark.filterwarnings("ignore:.*begins a footer")
@pytest.mark.filterwarnings("ignore:.*encoding is a guess")
def test_damage_gives_a_table_or_an_error_that_names_the_file(tmp_path_factory, edits):
    data = bytearray(CLEAN.encode())
    for position, byte in edits:
        data.insert(position, byte)
    try:
        X = gather(fastlin.scan(write(tmp_path_factory.getbasetemp(), bytes(data))))[0]
    except ValueError as error:
        assert type(error) is ValueError and "data.csv" in str(error)
    else:
        X.validate(full=True)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("look,look,out\ncolour,town,y\n", "red,Oslo,yes\nblue,Bonn,no\n" * 10),
        ("size,size,out\nh,w,y\n", "1.5,2,yes\n2.5,3,no\n3.5,4,no\n"),
        ("h,w,y\ncm,kg,\n", "1.5,2,yes\n2.5,3,no\n3.5,4,no\n"),
        ("Person,Do you cycle?,y\n,Response,Response\n", "7,Yes,up\n9,No,down\n" * 10),
        ("text,y\nTexte,Classe\n", "".join(f"note {i},{'ab'[i % 2]}\n" for i in range(60))),
        ("a,b,y\nQuestion,2,Response\n", "p,1.5,up\nq,2.5,down\n" * 10),
        ("h,place,y\n,town,\n", "1.5,Oslo,yes\n2.5,Bonn,no\n" * 10),
    ],
)
def test_a_second_row_of_names_is_refused(tmp_path, head, body):
    path = write(tmp_path, head + body)
    with pytest.raises(ValueError, match="line 2 looks like a second row of names.*skip_lines=1"):
        fastlin.scan(path)
    assert gather(fastlin.scan(path, header=True))[0].num_rows == body.count("\n") + 1
    assert gather(fastlin.scan(path, skip_lines=1, header=True))[0].num_rows == body.count("\n")


@pytest.mark.parametrize("first", ["green,Oslo,maybe", "green,,", ",,maybe"])
def test_a_rare_level_in_the_first_row_is_data(tmp_path, first):
    path = write(tmp_path, f"colour,town,label\n{first}\n" + "red,Oslo,yes\nblue,Bonn,no\n" * 10)
    assert len(read(path)["town"]) == 21


@pytest.mark.parametrize("target", ["label", -1])
@pytest.mark.parametrize("again", ["colour,label", "\ufeffcolour,label", '"label","colour"', "Colour,Label"])
def test_a_header_among_the_rows_is_no_class(tmp_path, again, target):
    rows = "red,yes\nblue,no\nred,no\n" * 5
    with pytest.raises(ValueError, match="line 17 repeats the header"):
        read(write(tmp_path, f"colour,label\n{rows}{again}\n{rows}"), target=target)


def test_names_may_also_be_levels(tmp_path):
    assert read(write(tmp_path, "a,b\nb,a\na,b\nb,b\n"), header=True)["a"] == ["b", "a", "b"]


def test_empty_rows_are_kept_for_prediction_unless_they_belong_to_a_footer(tmp_path):
    path = write(tmp_path, "Sales,,\n,,\na,b,c\n,,\n1,2,3\n\n,,\n4,5,6\n,,\nTotal,7,9\n,,\n")
    with pytest.warns(UserWarning, match="line 10: .* begins a footer"):
        assert read(path)["a"] == [None, 1, None, 4]


def test_a_faulty_first_row_is_no_header(tmp_path):
    with pytest.raises(ValueError, match="line 1, column '0': 'about 3' is not a number"):
        read(write(tmp_path, "about 3,7,yes\n" + "1,5,yes\n2,6,no\n" * 9))


def test_a_rare_class_beside_numbers_is_data(tmp_path):
    assert len(read(write(tmp_path, "x,y\n0.5,rare\n" + "1,yes\n2,no\n" * 90), target="y")["x"]) == 181


@pytest.mark.parametrize("target", ["y", -1])
@pytest.mark.parametrize("second", ["1,2,class", "0,1,2", "2020,2021,Outcome", "-,-,class", ",,Response"])
def test_a_label_that_only_a_row_without_data_has_is_no_class(tmp_path, second, target):
    path = write(tmp_path, f"a,b,y\n{second}\n" + "0.5,,up\n,2.5,down\n1.5,0.5,up\n" * 4)
    with pytest.raises(ValueError, match="line 2 looks like a second row of names"):
        fastlin.scan(path, target=target)
    assert len(read(path, target=target, header=True)["a"]) == 13
