import datetime
import gzip
import sys

import clevercsv
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from mdcrbm import DataWarning, InputError
from mdcrbm._io.opening import open_frame
from mdcrbm._io.reading import File
from mdcrbm._io.writing import check_table_suffix, write_table

CLEAN = """\
mode,zone,km,fare,day,depart,sex
Vélo,02116,1.25,1250.5,2024-01-02,07:30,F
NA,2116,12.5,,2024-01-15,7:30 PM,F
À pied,01,0.383,12000,2024-02-03,12:00,F
"""
HEADER, *LINES = CLEAN.splitlines()
TRIPS = {
    name: [line.split(",")[position] or None for line in LINES]
    for position, name in enumerate(HEADER.split(","))
}
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def write(content, name="trips.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def save_workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "trips.xlsx")
        return tmp_path / "trips.xlsx"

    return write


def read(source, **options):
    """The columns as lists, after checking what is promised of an untyped table."""
    frame = open_frame(source, **options)
    assert frame.untyped
    for column in frame.native.columns:
        assert column.type == pa.dictionary(pa.int32(), pa.string())
        (chunk,) = column.chunks
        assert sorted(chunk.dictionary.to_pylist()) == sorted(set(chunk.to_pylist()) - {None})
    return frame.native.to_pydict()


def column_of(cells, separator=";"):
    return f"x{separator}mode\n" + "".join(f'"{cell}"{separator}car\n' for cell in cells)


def each_line(change):
    return "".join(f"{change(line)}\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CONTINENTAL,
    "thousands points": CONTINENTAL.replace("1250", "1.250").replace("12000", "12.000"),
    "thousands spaces": CONTINENTAL.replace("1250", "1\u00a0250").replace("12000", "12 000"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("12000", '"12,000"'),
    "sep line": "sep=;\r\n" + CONTINENTAL,
    "empty rows": "\n,,,,,,\n" + CLEAN.replace("F\n", "F\n\n,,,,,,\n"),
    "line of spaces": CLEAN.replace("F\n", "F\n  \n", 1),
    "empty columns": each_line(lambda line: f"{line},,"),
    "empty column in the header only": CLEAN.replace("sex", "sex,"),
    "empty column in the rows only": CLEAN.replace("F\n", "F,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "padded with NUL": CLEAN.replace("Vélo", "Vélo\0\0"),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces before quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
}


@pytest.mark.parametrize("variant", SAVED)
def test_ways_of_saving_give_the_same_table(save, variant):
    assert read(save(SAVED[variant])) == TRIPS


@pytest.mark.parametrize("padding", [b"", bytes(512)], ids=["exact", "padded"])
def test_gzip(save, padding):
    content = gzip.compress(CONTINENTAL.encode("cp1252")) + padding
    assert read(save(content, "trips.CSV.GZ")) == TRIPS


@pytest.mark.parametrize(
    "labels",
    [
        ["à pied", "métro", "école", "Hôpital"],
        ["São Paulo", "ônibus", "Educação", "a pé"],
        ["Straße", "zu Fuß", "München"],
        ["España", "autobús", "Logroño"],
        ["København", "Århus", "gå"],
        ["£5", "€3"],
    ],
)
def test_western_text_needs_no_setting(save, labels):
    assert read(save(column_of(labels * 20).encode("cp1252")))["x"] == labels * 20


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["Łódź"], "cp1250"),
        (["Москва", "автобус"], "cp1251"),
        (["東京", "バス", "徒歩"], "cp932"),
        (["Forlì", "Età", "Sì", "Attività", "Università", "città", "Lunedì"], "cp1252"),
    ],
)
def test_a_doubtful_code_page_is_read_and_named(save, labels, encoding):
    cells = ["bus"] * 40_000 + labels
    path = save(column_of(cells).encode(encoding))
    with pytest.warns(DataWarning, match=f"encoding='{encoding}'"):
        assert read(path)["x"] == cells
    assert read(File(path, encoding=encoding))["x"] == cells


def test_a_given_encoding_is_obeyed(save):
    assert read(File(save(CLEAN.encode("mac-roman")), encoding="mac-roman")) == TRIPS
    assert read(File(save(CLEAN.encode("utf-8-sig")), encoding="UTF8")) == TRIPS
    late = column_of(["bus"] * 20_000 + ["Vélo"] + ["bus"] * 20_000).encode("cp1252")
    with pytest.raises(InputError, match="encoding="):
        open_frame(File(save(late), encoding="utf-8"))


def test_the_separator_is_sought_in_short_cells(save, monkeypatch):
    """The search takes time in the square of a cell's length."""
    samples, detect = [], clevercsv.Detector.detect

    def noting(detector, sample, **options):
        samples.append(sample)
        return detect(detector, sample, **options)

    monkeypatch.setattr(clevercsv.Detector, "detect", noting)
    shape = "0102a6" * 17_000
    assert read(save(f"trip;shape\n1;{shape}\n2;01\n"))["shape"] == [shape, "01"]
    assert 0 < len(samples[0]) < 200


def test_two_answers_are_not_taken_for_a_decimal(save):
    path = save(column_of(["1", "1,2", "3", "2,11"], ","))
    with pytest.raises(InputError, match="'1,2', which may be a number or two answers"):
        open_frame(path)
    assert read(File(path, decimal="."))["x"] == ["1", "1,2", "3", "2,11"]
    assert read(File(path, decimal=","))["x"] == ["1", "1.2", "3", "2.11"]
    assert read(save(column_of([*range(99), "1,2", "0,5"], ",")))["x"][-2:] == ["1.2", "0.5"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("Travel survey\n\n" + CLEAN, "'Travel survey'"),
        ("Travel survey,,,,,,\n,,,,,,\n" + CLEAN, "'Travel survey'"),
        ("Survey, spring\n# by: us\n" + CONTINENTAL, "'Survey, spring', '# by: us'"),
        ("What,Where,How far,How much,,,\n" + CLEAN, "What . Where"),
        (CLEAN.replace("sex\n", "sex\n,,km,CAD,,,\n"), "km . CAD"),
        (CLEAN + "Source: the city, 2024\n", "Source: the city"),
        (CLEAN + ",,,,,,\nWeighted to the census,,,,,,\n", "Weighted to the census"),
        (CLEAN + "Total,,14.133,13250.5,,,\n", "Total . 14.133"),
        ("Trips\n" + CLEAN + "(3 rows)\n", r"'Trips', '\(3 rows\)'"),
    ],
)
def test_titles_and_footers_are_named_in_one_warning(save, content, named):
    with pytest.warns(DataWarning, match=named) as caught:
        assert read(save(content)) == TRIPS
    assert len(caught) == 1


def test_a_long_file_is_read_to_its_end(save):
    rows = "".join(f'{row};"two\nlines";{row},5\n' for row in range(20_000))
    content = f"trip;note;km\n{rows}20000;Vélo;1\nSource: the city\n"
    with pytest.warns(DataWarning, match="Source: the city"):
        table = read(save(content.encode("cp1252")))
    assert table["note"] == ["two\nlines"] * 20_000 + ["Vélo"]
    assert table["km"][-2:] == ["19999.5", "1"]


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ("mode\ncar driver\non foot\n", {"mode": ["car driver", "on foot"]}),
        ("mode,km\n", {"mode": [], "km": []}),
        ("mode,km\ncar,1\non foot,\n", {"mode": ["car", "on foot"], "km": ["1", None]}),
        ("at,km\n07:30,1\n7:30 PM,\n", {"at": ["07:30", "7:30 PM"], "km": ["1", None]}),
        (",km\n0,1\n1,2\n", {"": ["0", "1"], "km": ["1", "2"]}),
        ("a,b,\n1,,x\n", {"a": ["1"], "b": [None], "": ["x"]}),
        ("2023,2024\n1,2\n", {"2023": ["1"], "2024": ["2"]}),
        ("'=x,y\n'=1+1,'a\n", {"=x": ["=1+1"], "y": ["'a"]}),
        ('a,b\n5" nail,"x\ny,z"\n', {"a": ['5" nail'], "b": ["x\ny,z"]}),
    ],
)
def test_unusual_tables_lose_nothing(save, content, table):
    assert read(save(content)) == table


def test_a_cell_may_be_long(save):
    route = "45.5 -73.6, " * 20_000 + "45.6 -73.5"
    assert read(save(f'trip,route\n1,"{route}"\n2,\n'))["route"] == [route, None]


def test_repeated_names_are_refused(save):
    with pytest.raises(InputError, match="several columns named 'a'"):
        open_frame(save("a,a\n1,2\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3"),
        ("a,b,c\nx,2,3\ny,5\n", "line 3 has 2"),
        ("a,b,c\nx,2,3\ny\n", "line 3 has 1"),
        ('sep=;\nTitle\n\na;b\n1;"x\ny"\n2\n3;z\n', "line 7 has 1"),
        ("a,b\n" + "1,2\n" * 30_000 + "see notes\n1,2\n", "line 30002 has 1"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quote on line 3"),
        ("a,b\n" + "1,x\n" * 300 + '2,"y\n3,z\n', "quote on line 302"),
        ("", "is empty"),
        (b"\x81\x00\x8d\x90", "not text"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_damaged_file_names_its_fault(save, content, message):
    with pytest.raises(InputError, match=rf"trips\.csv.*{message}"):
        open_frame(save(content))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trips.csv.gz", "gzip"),
        ("trips.parquet", "Parquet"),
        ("trips.xlsx", "not an xlsx workbook"),
        ("trips.xls", "Save it as CSV"),
    ],
)
def test_a_wrong_suffix_is_explained(save, name, message):
    with pytest.raises(InputError, match=message):
        open_frame(save(CLEAN, name))


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (["1,5", "NA", "-2", "."], ["1.5", "NA", "-2", "."]),
        (
            ["1,5", "no sabe", "<0,1", "-", "2", "3", "4"],
            ["1.5", "no sabe", "<0.1", "-", "2", "3", "4"],
        ),
        (["\uff11\uff0e\uff15", "2"], ["1.5", "2"]),
        (["1.234,5", "1234,5"], ["1234.5", "1234.5"]),
        (["1,234,567", "1,234"], ["1234567", "1234"]),
        (["1'234.5", "\u22123"], ["1234.5", "-3"]),
        (["0,383", "1,234", "1,5E-3"], ["0.383", "1.234", "1.5E-3"]),
        (["19/09/2007", "01/02/2008", "NA"], ["2007-09-19", "2008-02-01", "NA"]),
        (["9/19/07", "1/2/99"], ["2007-09-19", "1999-01-02"]),
        (["19.09.2007 8:30", "20.09.2007"], ["2007-09-19 08:30:00", "2007-09-20 00:00:00"]),
        (["01/01/2024"], ["2024-01-01"]),
        (
            ["2024/1/2", "3 Feb 2024", "March 4, 2024", "05-APR-24"],
            ["2024-01-02", "2024-02-03", "2024-03-04", "2024-04-05"],
        ),
        (
            ["9/19/2007 12:05 AM", "9/19/2007 12:05:09 pm", "9/19/2007 1:05 PM"],
            ["2007-09-19 00:05:00", "2007-09-19 12:05:09", "2007-09-19 13:05:00"],
        ),
        (
            ["2017-09-18T04:16Z", "2017-09-18 04:16:00UTC", "2017-09-18T04:16:00.000-04:00"],
            ["2017-09-18 04:16:00Z", "2017-09-18 04:16:00UTC", "2017-09-18 04:16:00-04:00"],
        ),
    ],
)
def test_numbers_and_dates_get_their_plain_spelling(save, typed, plain):
    assert read(save(column_of(typed)))["x"] == plain


@pytest.mark.parametrize(
    "typed", [["5.51", "7.70"], ["1.2.10"], ["45-67-1234"], ["1,5", "far"], ["1,2,3", "1,2"]]
)
def test_codes_stay_as_typed(save, typed):
    assert read(File(save(column_of(typed)), decimal=","))["x"] == typed


@pytest.mark.parametrize(
    ("value", "separator", "setting", "readings"),
    [
        ("1.234", ";", "decimal", {".": "1.234", ",": "1234"}),
        ("1,234", ";", "decimal", {".": "1234", ",": "1.234"}),
        ("1,234", ",", "decimal", {".": "1234", ",": "1.234"}),
        ("01/02/2024", ",", "dates", {"dmy": "2024-02-01", "mdy": "2024-01-02"}),
    ],
)
def test_an_ambiguous_value_needs_a_setting(save, value, separator, setting, readings):
    path = save(column_of([value], separator))
    with pytest.raises(InputError, match=f"'x' holds '{value}'.*{setting}=.*--{setting}"):
        open_frame(path)
    assert read(path, used=lambda name: name != "x")["x"] == [value]
    for choice, plain in readings.items():
        assert read(File(path, **{setting: choice}))["x"] == [plain]


@pytest.mark.parametrize(
    ("content", "plain"),
    [
        ("x,y\n1.234,2\n", "1.234"),
        ("x;y\n1.234;2,5\n", "1234"),
        ("x;y\n1.234;2.5\n", "1.234"),
        ('x,y\n"1,234",2.5\n', "1234"),
        ('x,y\n"1,4",2.5\n', "1,4"),
        ("x,y\n01/02/2024,13/02/2024\n", "2024-02-01"),
    ],
)
def test_the_rest_of_the_file_settles_a_value(save, content, plain):
    assert read(save(content), used=lambda name: name == "x")["x"] == [plain]


def test_an_impossible_date_is_named(save):
    with pytest.raises(InputError, match="'31/02/2024', which is not a date"):
        open_frame(save(column_of(["13/01/2024", "31/02/2024"])))
    with pytest.raises(InputError, match=r"'13/01/2024'.*dates='mdy'"):
        open_frame(File(save(column_of(["13/01/2024"])), dates="mdy"))


@pytest.mark.parametrize(
    "setting", [{"decimal": ";"}, {"dates": "ymd"}, {"sheet": 0}, {"path": 3}, {"encoding": "zip"}]
)
def test_settings_are_checked(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} must be"):
        File(**{"path": "trips.csv"} | setting)


def test_a_pattern_stacks_files_by_column_name(save, tmp_path):
    save("km;day\n2,5;13/02/2024\n", "b.csv")
    save("day,km\n01/02/2024,2.5\n", "a.csv")
    assert read(tmp_path / "*.csv") == {"day": ["2024-02-01", "2024-02-13"], "km": ["2.5", "2.5"]}
    save("day,miles\n01/02/2024,2.5\n", "c.csv")
    with pytest.raises(InputError, match=r"c\.csv must have the same columns.*'km', 'miles'"):
        open_frame(tmp_path / "*.csv")


def test_an_existing_name_is_no_pattern(save, tmp_path):
    save("a\n1\n", "trips1.csv")
    assert read(save(CLEAN, "trips[1].csv")) == TRIPS
    with pytest.raises(InputError, match="There is no file"):
        File(tmp_path / "*.tsv").paths()
    with pytest.raises(InputError, match="It is a folder"):
        open_frame(tmp_path)


def test_parquet_keeps_its_types(save, tmp_path):
    pyarrow.parquet.write_table(pa.table({"km": [1], "zone": ["1,5"]}), tmp_path / "a.parquet")
    pyarrow.parquet.write_table(pa.table({"zone": ["01"], "km": [2.5]}), tmp_path / "b.parquet")
    frame = open_frame(tmp_path / "*")
    assert not frame.untyped
    assert frame.native.to_pydict() == {"km": [1.0, 2.5], "zone": ["1,5", "01"]}
    pyarrow.parquet.write_table(pa.table({"km": ["far"], "zone": ["2"]}), tmp_path / "c.parquet")
    with pytest.raises(InputError, match=r"differ in type.*km"):
        open_frame(tmp_path / "*")
    save(CLEAN)
    with pytest.raises(InputError, match="parquet and other files"):
        open_frame(tmp_path / "*")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "tsv.gz"])
def test_written_text_reads_back(tmp_path, suffix):
    path, columns = tmp_path / f"out.{suffix}", TRIPS | {"note": ["=1+1", "a,b\tc", None]}
    check_table_suffix(path)
    write_table(pa.table(columns), path)
    assert read(path) == columns
    assert pd.read_csv(path, sep="\t" if "tsv" in suffix else ",").shape == (3, 8)


def test_a_file_that_another_program_holds_is_refused_early(save, tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    path = save(CLEAN)
    monkeypatch.setattr(type(path), "replace", refuse)
    with pytest.raises(InputError, match="another program has it open"):
        write_table(pa.table(TRIPS), path)
    assert list(tmp_path.iterdir()) == [path]
    assert read(path) == TRIPS


WORKBOOK = [
    HEADER.split(","),
    ["Vélo", "02116", 1.25, 1250.5, datetime.date(2024, 1, 2), datetime.time(7, 30), "F"],
    ["NA", 2116, 12.5, None, datetime.date(2024, 1, 15), "7:30 PM", "F "],
    ["À pied", "01", 0.383, 12000.0, "03 Feb 2024", datetime.timedelta(hours=12), "F"],
]


def test_a_workbook_gives_the_text_of_a_clean_file(save_workbook):
    assert read(save_workbook(notes=[["Read me"]], trips=WORKBOOK)) == TRIPS


def test_a_workbook_with_margins(save_workbook):
    rows = [["Trips"], [], *([None, *row] for row in WORKBOOK), [], ["Source: the city"]]
    with pytest.warns(DataWarning, match="'Trips', 'Source: the city'"):
        assert read(save_workbook(trips=rows)) == TRIPS


def test_workbook_cells_keep_their_meaning(save_workbook):
    start = datetime.datetime(2024, 1, 2, 8, 29, 59, 999_000)
    path = save_workbook(trips=[["zone", "km", "fare", "start"], [2116, 1.234, "2,5", start]])
    book = openpyxl.load_workbook(path)
    book.active["A2"].number_format = "00000"
    book.save(path)
    assert read(File(path, decimal=",")) == {
        "zone": ["02116"],
        "km": ["1.234"],
        "fare": ["2.5"],
        "start": ["2024-01-02 08:30:00"],
    }


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_a_clock_time_in_a_workbook_may_pass_midnight(tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["depart"])
    for row, minutes in enumerate([450, 1440, 1450], 2):
        book.active.cell(row, 1, minutes / 1440).number_format = "hh:mm"
    book.save(tmp_path / "trips.xlsx")
    assert read(tmp_path / "trips.xlsx") == {"depart": ["07:30", "24:00", "24:10"]}


def test_several_tables_need_a_sheet(save_workbook):
    path = save_workbook(people=[["age", "sex"], [30, "F"]], trips=WORKBOOK)
    with pytest.raises(InputError, match=r"'people', 'trips'.*--sheet"):
        open_frame(path)
    with pytest.raises(InputError, match="Did you mean 'trips'"):
        open_frame(File(path, sheet="trip"))
    assert read(File(path, sheet="trips")) == TRIPS


def test_a_workbook_names_the_extra_that_it_needs(save_workbook, monkeypatch):
    path = save_workbook(trips=WORKBOOK)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"pip install '\.\[xlsx\]'"):
        open_frame(path)


@pytest.mark.parametrize(
    ("name", "separator", "encoding"),
    [
        ("surveys/montreal_2017.csv", ",", "utf-8"),
        ("surveys/nhts_2022.csv.gz", ",", "utf-8"),
        ("surveys/saopaulo_1997.csv.gz", ",", "utf-8"),
        ("agency_files/chicago_shuffled.csv", ",", "utf-8"),
        ("agency_files/france_2008.csv", ";", "cp1252"),
        ("agency_files/saopaulo_1997.csv", ";", "utf-8"),
        ("agency_files/victoria_2012.csv", ",", "utf-8-sig"),
        ("choice/optima.dat", "\t", "utf-8"),
        ("choice/swissmetro.dat", "\t", "utf-8"),
    ],
)
def test_real_files_need_no_settings(data_folder, name, separator, encoding):
    path = data_folder / name
    typed = pd.read_csv(path, sep=separator, encoding=encoding, dtype=str, keep_default_na=False)
    if name == "agency_files/saopaulo_1997.csv":
        typed = typed.replace(",", ".", regex=True)
    if name == "agency_files/france_2008.csv":
        typed = typed.replace(r"^(\d\d)/(\d\d)/(\d{4})$", r"\3-\2-\1", regex=True)
    table = open_frame(path).native
    assert table.column_names == list(typed)
    for column, cells in typed.items():
        found = table[column].cast(pa.string()).fill_null("")
        assert found.equals(pa.chunked_array([pa.array(cells.str.strip(), pa.string())])), column
