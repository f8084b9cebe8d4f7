import gzip
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import treechain as tc
from treechain.corpus import cells as reading
from treechain.corpus.readers import read_queries
from treechain.corpus.sources import open_corpus, open_embedded
from treechain.errors import InputError

CLEAN = (
    'id,text,label\n007,"Rotate the key, then restart",auth\n008,NA,auth\n009,Café menus,cache\n'
)
EXPECTED = {
    "id": ["007", "008", "009"],
    "text": ["Rotate the key, then restart", "NA", "Café menus"],
    "label": ["auth", "auth", "cache"],
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(path, **options):
    return tc.read_corpus(path, **options).to_dict("list")


def separated_by(separator):
    return pd.DataFrame(EXPECTED).to_csv(sep=separator, index=False)


AS_SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": separated_by(";"),
    "tabs": separated_by("\t"),
    "bars": separated_by("|"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Notes, by text\n\nExported,2026\n" + CLEAN,
    "sep line": "sep=;\n" + separated_by(";"),
    "other names": CLEAN.replace("id,text,label", "Doc ID, BODY ,Category"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "space after separator": CLEAN.replace('7,"', '7, "'),
    "decomposed accent": CLEAN.replace("é ", "e\u0301\xa0"),
    "label in capitals": CLEAN.replace("NA,auth", "NA,AUTH"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, form):
    assert read(saved(AS_SAVED[form])) == EXPECTED


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.tsv", lambda frame, path: frame.to_csv(path, sep="\t", index=False)),
        ("a.CSV.gz", lambda frame, path: frame.to_csv(path)),
        ("a.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("a.json", lambda frame, path: frame.to_json(path, orient="records", indent=1)),
        ("a.parquet", lambda frame, path: frame.set_index("id").to_parquet(path)),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1)),
    ],
)
def test_every_format_gives_the_same_corpus(tmp_path, name, write):
    write(pd.DataFrame(EXPECTED), tmp_path / name)
    assert read(tmp_path / name) == EXPECTED


def test_one_text_a_line(saved):
    corpus = read(saved('"Quoted", he said\r\n\r\nNA\r\n', "a.txt"))
    assert corpus == {"id": ["1", "2"], "text": ['"Quoted", he said', "NA"]}


def test_a_folder_gives_one_text_a_file(saved, tmp_path):
    for name in ("auth/b.md", "auth/a.TXT", "db/c.md", ".git/d.txt", "db/e.png"):
        saved(f"About\n{name}\n", name)
    corpus = read(tmp_path)
    assert corpus["id"] == ["auth/a.TXT", "auth/b.md", "db/c.md"]
    assert corpus["label"] == ["auth", "auth", "db"]
    assert corpus["text"][2] == "About\ndb/c.md"


def test_a_single_column_keeps_its_commas(saved):
    assert read(saved('Notes\ntext\na, b\n"c, d"\n'))["text"] == ["a, b", "c, d"]


def test_tab_separated_text_may_hold_bare_quotes(saved):
    assert read(saved('id\ttext\n1\t"No" he said\n', "a.tsv"))["text"] == ['"No" he said']


def test_stray_quotes_swallow_no_rows(saved):
    lines = 'id\ttext\n1\t"open\n2\tclose"\n'
    assert read(saved(lines, "a.tsv"))["text"] == ['"open', 'close"']


def test_a_header_may_span_lines(saved):
    assert read(saved('text,"long\nname"\n"a\nb",c\n'))["text"] == ["a\nb"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("others", [{}, {"stars": 1}])
def test_an_empty_text_is_no_empty_row(tmp_path, name, others):
    frame, path = pd.DataFrame({"text": ["a", None, "b"], **others}), tmp_path / name
    if name == "a.jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_csv if name == "a.csv" else frame.to_parquet)(path, index=False)
    assert read(path)["text"] == ["a", "", "b"]


def test_a_formula_gives_its_saved_value_or_else_its_text(tmp_path):
    typed, calculated = tmp_path / "typed.xlsx", tmp_path / "calculated.xlsx"
    pd.DataFrame({"text": ["a", "=1+1", "b"]}).to_excel(typed, index=False)
    assert read(typed)["text"] == ["a", "=1+1", "b"]
    with zipfile.ZipFile(typed) as source, zipfile.ZipFile(calculated, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", source.read(name)))
    assert read(calculated)["text"] == ["a", "2", "b"]


def test_numbers_stay_as_typed(saved, tmp_path):
    lines = '{"id": 12345678901234567891, "text": 1.50}\n{"id": 2, "text": null}'
    expected = {"id": ["12345678901234567891", "2"], "text": ["1.50", ""]}
    assert read(saved(lines, "a.jsonl")) == expected
    book = openpyxl.Workbook()
    book.active.append(["id", "text"])
    book.active.append([7, 12.0])
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == {"id": ["007"], "text": ["12"]}


def test_options_name_columns_sheets_and_encodings(saved, tmp_path):
    odd = saved("id,Review,text\n1,café,x\n1,tea,y\n".encode("cp1252"))
    corpus = read(odd, columns={"text": "review", "id": None}, encoding="cp1252")
    assert corpus == {"id": ["1", "2"], "text": ["café", "tea"]}
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("Old", "New"):
            pd.DataFrame({"text": [name]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="--sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="new")["text"] == ["New"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "id,text\n", "no texts"),
        ("a.csv", "Review,Kind\nHow?,question\nHi,other\n", "no text column.*'Review'.*--column"),
        ("a.csv", "body,content\na,b\n", "both 'content' and 'body'"),
        ("a.csv", "id,text\n1,a\n\n1,b\n", "rows 2 and 4 share the id '1'"),
        ("a.csv", "id,text\n1,a\n,b\n", "row 3 has no id"),
        ("a.csv", "id,text\n1,a, b\n", "row 2 has 3 fields"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "row 2 has a stray or unclosed quote"),
        ("a.csv", "text\ncafé\n".encode("cp1252"), "--encoding"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "gzip"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "row 2 is not a whole JSON object"),
        ("a.jsonl", '{"text": "a"}\n3', "row 2 is not a JSON object"),
        ("a.parquet", CLEAN, "not a readable Parquet"),
        ("a.xlsx", CLEAN, "not a readable xlsx"),
        ("a.xls", CLEAN, "cannot read .xls"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(saved(content, name))


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 2), ("MAX_BYTES", 20)])
def test_limits_are_enforced(saved, monkeypatch, limit, value):
    monkeypatch.setattr(reading, limit, value)
    with pytest.raises(InputError, match=f"limit of {value} "):
        read(saved(CLEAN))


def times(saved, *cells, **options):
    rows = "".join(f'"{cell}",a,retracts,b\n' for cell in cells)
    events = tc.read_events(saved("time,subject,predicate,object\n" + rows), **options)
    assert events.time.dtype == "datetime64[us, UTC]"
    return events.time.dt.strftime("%Y-%m-%d %H:%M").tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14T18:00:00Z",
        "2026-03-15T03:30+09:30",
        "2026-03-14 18:00 UTC",
        "2026/03/14 18:00",
        "14.03.2026 18:00",
        "3/14/2026 6:00 PM",
        "3/14/26 18:00",
        "14-Mar-26 18:00",
        "March 14th, 2026 at 6:00 p.m.",
        "Sat, 14 Mar 2026 13:00:00 -0500",
        "46095.75",
        "1773511200",
        "1773511200000",
    ],
)
def test_spellings_of_one_instant(saved, spelling):
    assert times(saved, spelling) == ["2026-03-14 18:00"]


def test_a_time_without_a_zone_is_utc_even_after_one_with_a_zone(saved):
    read = times(saved, "2026-03-14T01:00+02:00", "2026-03-14T01:00")
    assert read == ["2026-03-13 23:00", "2026-03-14 01:00"]


def test_an_ambiguous_date_needs_another_row_or_the_option(saved):
    with pytest.raises(InputError, match=r"row 2: the date 03/04/2026 is ambiguous.*--date-order"):
        times(saved, "03/04/2026")
    assert times(saved, "03/04/2026", date_order="mdy") == ["2026-03-04 00:00"]
    assert times(saved, "03/04/2026", "13/04/2026")[0] == "2026-04-03 00:00"


@pytest.mark.parametrize(
    "cells",
    [
        ["now"],
        ["10:30"],
        ["17"],
        ["2026-02-30"],
        ["2026-03-14 18:00 EST"],
        ["13/1/2026", "1/13/2026"],
    ],
)
def test_what_is_no_instant_is_refused(saved, cells):
    with pytest.raises(InputError, match=r"row \d: cannot read"):
        times(saved, *cells)


def test_events_from_typed_columns(tmp_path):
    time = pd.to_datetime(["2026-03-14 19:00"]).tz_localize("Europe/Paris")
    log = pd.DataFrame({"When": time, "Source": [7], "Relation": "Retracts", "Target": [8.0]})
    log.to_parquet(tmp_path / "a.parquet")
    assert tc.read_events(tmp_path / "a.parquet").iloc[0].to_dict() == {
        "time": pd.Timestamp("2026-03-14 18:00Z"),
        "subject": "7",
        "predicate": "retracts",
        "object": "8",
        "hint": "",
    }


def test_an_event_needs_all_four_fields(saved):
    with pytest.raises(InputError, match="row 2 has no object"):
        tc.read_events(saved("time,subject,predicate,object\n2026-01-01,a,retracts,\n"))


def test_own_vectors_follow_their_texts_into_a_sample(saved, tmp_path):
    path = saved("text\n" + "\n".join(map(str, range(50))))
    np.save(tmp_path / "v.npy", np.arange(50).repeat(2).reshape(50, 2))
    corpus, embedding = open_embedded(path, 10, vectors=tmp_path / "v.npy")
    assert embedding.vectors[:, 0].tolist() == corpus.text.astype(int).tolist()
    assert corpus.equals(open_corpus(path, 10))
    with pytest.raises(InputError, match=r"50 rows, but .* 3 texts"):
        open_embedded(saved(CLEAN), vectors=tmp_path / "v.npy")


@pytest.mark.parametrize("array", [np.zeros(3), np.array([[{}]]), np.array([["a"]])])
def test_only_a_matrix_of_numbers_is_vectors(tmp_path, array):
    np.save(tmp_path / "v.npy", array)
    with pytest.raises(InputError, match="numbers"):
        tc.read_vectors(tmp_path / "v.npy")


@pytest.mark.parametrize(
    ("part", "old", "new", "message"),
    [
        ("xl/workbook.xml", b'state="visible"', b'state="odd"', "not a readable xlsx"),
        ("xl/workbook.xml", rb"<sheet .*?/>", b"", "no sheet of cells"),
    ],
)
def test_a_damaged_workbook_is_refused(tmp_path, part, old, new, message):
    whole, damaged = tmp_path / "whole.xlsx", tmp_path / "damaged.xlsx"
    pd.DataFrame(EXPECTED).to_excel(whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(damaged, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, re.sub(old, new, content) if name == part else content)
    with pytest.raises(InputError, match=message):
        read(damaged)


def test_one_column_may_hold_bare_quotes_only_if_it_quotes_no_row(saved):
    assert read(saved('text\n"No" he said\n"open\n'))["text"] == ['"No" he said', '"open']
    for quoted in ('"a, ""b"""', '"two\nlines"'):
        with pytest.raises(InputError, match="unclosed quote"):
            read(saved(f'text\n{quoted}\n"open\nlast\n'))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_separate_date_and_time_columns_are_joined(tmp_path, name):
    moment, path = pd.Timestamp("2026-03-14 14:05"), tmp_path / name
    log = pd.DataFrame({"Date": moment.normalize(), "Time": [moment.time(), None], "text": "a"})
    log = log.assign(subject="a", predicate="b", object="c")
    writers = {"a.csv": log.to_csv, "a.xlsx": log.to_excel, "a.parquet": log.to_parquet}
    writers[name](path, index=False)
    for table in (tc.read_events(path), tc.read_corpus(path)):
        assert table.time.dt.strftime("%d %H:%M").tolist() == ["14 14:05", "14 00:00"]
        assert "date" not in table


def test_a_date_column_leaves_whole_times_alone(saved):
    corpus = read(saved("text,date,time\na,2020-01-01,2026-03-14 14:05\n"))
    assert corpus["time"] == [pd.Timestamp("2026-03-14 14:05Z")]


def test_early_milliseconds_are_read_unless_they_also_spell_a_time(saved):
    assert times(saved, "946684800000", "86400000000") == ["2000-01-01 00:00", "1972-09-27 00:00"]
    with pytest.raises(InputError, match="row 2: 202603141800 is ambiguous"):
        times(saved, "202603141800")


def test_ended_edges_load_as_ended(saved, tmp_path):
    rows = "03/04/2026,a,retracts,x,13/04/2026\n03/04/2026,b,retracts,x,\n"
    rows += "03/04/2026,c,retracts,x,2026-04-05T00:00Z\n"
    graph = tc.Graph()
    graph.add_many(tc.read_events(saved("valid_from,subject,predicate,object,Valid To\n" + rows)))
    ends = [fact.valid_to for fact in graph.query("x", direction="incoming", status="all").facts]
    assert ends == ["2026-04-13T23:59:59.999999Z", None, "2026-04-05T00:00:00.000000Z"]
    assert graph.corrections()["record"].tolist() == ["b"]

    book, day = openpyxl.Workbook(), pd.Timestamp("2026-04-13").date()
    book.active.append(["time", "subject", "predicate", "object", "valid_to"])
    book.active.append([day, "a", "b", "c", day])
    book.save(tmp_path / "a.xlsx")
    assert tc.read_events(tmp_path / "a.xlsx").valid_to.tolist() == [pd.Timestamp(ends[0])]


@pytest.mark.parametrize("header", ["query", "Queries", "text", "question"])
def test_queries_go_by_several_names(saved, header):
    assert read_queries(saved(f"id,{header},time\n1,a,soon\n1,b,\n")) == ["a", "b"]


@pytest.mark.parametrize("content", ["ask,n\na,1\n", "query\ncafé\n".encode("cp1252")])
def test_advice_on_queries_names_no_option_of_the_corpus(saved, content):
    with pytest.raises(InputError, match=r"one column headed query$") as refusal:
        read_queries(saved(content))
    assert " --" not in str(refusal.value)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_pandas_other_json_layouts_are_refused_with_the_one_to_use(saved, orient, indent):
    path = saved(pd.DataFrame(EXPECTED).to_json(orient=orient, indent=indent), "a.json")
    with pytest.raises(InputError, match='orient="records"'):
        tc.read_corpus(path)


def test_a_lone_json_record_may_have_nested_fields(saved):
    assert tc.read_corpus(saved('{"text": "a", "meta": {"b": 1}}', "a.json")).text.tolist() == ["a"]
