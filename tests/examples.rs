//! End-to-end tests that run the examples' executables.

mod common;

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};

use tempfile::TempDir;

use crate::common::retrieval::{JudgedCollection, average_precision, ndcg_at_10};

const TABLE: &str = "tea\tGreen tea, \"crème\" tea\npot\tA pot of tea\nloaf\tRye bread\nnone\t\n";

/// The executable of each example, by name. Cargo reports the paths: its build layout is unstable.
static EXECUTABLES: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--examples", "--message-format=json"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    if !cfg!(feature = "openblas") {
        cargo.args(["--no-default-features", "--features=faer"]);
    }
    let output = cargo.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    let parse_artifact = |message: serde_json::Value| {
        let (name, path) = (&message["target"]["name"], &message["executable"]);
        Some((name.as_str()?.to_owned(), path.as_str()?.into()))
    };
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    messages.flatten().filter_map(parse_artifact).collect()
});

/// A temporary working directory in which the examples run.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn build_command(&self, command_line: &str) -> Command {
        let mut arguments = command_line.split(' ');
        let mut command = Command::new(&EXECUTABLES[arguments.next().unwrap()]);
        command.args(arguments).current_dir(&self.0);
        command
    }

    /// Asserts that `command_line` exits with `exit_code`, and returns its stdout and stderr.
    #[track_caller]
    fn run(&self, command_line: &str, exit_code: i32) -> (String, String) {
        let output = self.build_command(command_line).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(exit_code),
            "{command_line}: {output:?}"
        );
        let decode = |bytes| String::from_utf8(bytes).unwrap();
        (decode(output.stdout), decode(output.stderr))
    }

    #[track_caller]
    fn assert_fails(&self, command_line: &str, expected_message: &str) {
        let (stdout, stderr) = self.run(command_line, 1);
        assert!(
            stdout.is_empty() && stderr.contains(expected_message),
            "{stderr}"
        );
    }
}

fn parse_hit_keys(stdout: &str) -> Vec<&str> {
    let hits = stdout.lines().filter(|line| line.starts_with(['0', '1']));
    hits.map(|line| line.split_once("  ").unwrap().1).collect()
}

fn select_columns(stdout: &str, range: std::ops::Range<usize>) -> Vec<String> {
    let cells = |row: &str| row.split('\t').collect::<Vec<_>>()[range.clone()].join("|");
    stdout.lines().map(cells).collect()
}

#[test]
fn search_reindexes_only_changed_files() {
    let directory = TestDirectory::new();
    for (name, text) in [
        ("a", "ink pen"),
        ("sub/b", "rye"),
        ("c", "oak"),
        (".d", "ink"),
    ] {
        directory.write_file(&format!("notes/{name}"), text);
    }
    let (stdout, stderr) = directory.run("search notes ink", 0);
    assert_eq!(parse_hit_keys(&stdout), ["a"]);
    assert!(stderr.starts_with("3 indexed"), "{stderr}");
    assert_eq!(
        directory.run("search notes/ ink", 0),
        (stdout, String::new())
    );

    directory.write_file("notes/sub/b", "nib");
    fs::remove_file(directory.path("notes/a")).unwrap();
    let (stdout, stderr) = directory.run("search notes nib ink", 0);
    assert_eq!(parse_hit_keys(&stdout), ["sub/b"]);
    assert!(stdout.contains("No document has: ink"), "{stdout}");
    assert!(
        stderr.starts_with("1 new or changed, 1 removed"),
        "{stderr}"
    );

    directory.write_file("notes/c", b"oak \xff");
    let (stdout, stderr) = directory.run("search notes oak", 0);
    assert_eq!(parse_hit_keys(&stdout), ["c"]);
    assert!(stderr.contains("skipped") && !stderr.contains("removed"));
}

#[test]
fn search_never_overwrites_files_implicitly() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", TABLE);
    directory.write_file("b.tsv", "other\tdocuments\n");
    directory.write_file("empty", "");
    lsi::Corpus::new(["tea"])
        .unwrap()
        .save(directory.path("corpus"))
        .unwrap();
    directory.run("search a.tsv tea", 0);
    let saved = fs::read(directory.path("a.tsv.lsi")).unwrap();
    directory.write_file("cut", &saved[..100]);
    for (options, file, reason) in [
        ("a.tsv --rebuild", "a.tsv", "not a file saved by lsi"),
        ("a.tsv --rebuild", "corpus", "holds a Corpus"),
        ("a.tsv", "cut", "--rebuild"),
        ("a.tsv --language en", "a.tsv.lsi", "language"),
        ("b.tsv", "a.tsv.lsi", "lacks 4 of the 4"),
        ("absent --rebuild", "a.tsv.lsi", "cannot read absent"),
        ("empty --rebuild", "a.tsv.lsi", "no rows"),
    ] {
        let before = fs::read(directory.path(file)).unwrap();
        directory.assert_fails(&format!("search {options} tea --index {file}"), reason);
        assert!(fs::read(directory.path(file)).unwrap() == before);
    }
    directory.run("search a.tsv tea --index cut --rebuild", 0);
    assert!(fs::read(directory.path("cut")).unwrap() == saved);
}

#[test]
fn search_persists_language_and_reads_queries_from_stdin() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", TABLE);
    directory.write_file("queries", "\u{feff}breads\r\n\r\nthe pots\r\n");
    directory.run("search a.tsv --language en", 0);
    let queries = fs::File::open(directory.path("queries")).unwrap();
    let output = directory
        .build_command("search a.tsv -n 1")
        .stdin(queries)
        .output();
    let stdout = String::from_utf8(output.unwrap().stdout).unwrap();
    assert_eq!(parse_hit_keys(&stdout), ["loaf", "pot"]);
}

#[test]
fn table_encodings_line_endings_and_quoting_give_same_results() {
    let directory = TestDirectory::new();
    let search = |contents: &[u8], options: &str| {
        directory.write_file("a.tsv", contents);
        directory
            .run(&format!("search a.tsv crème --rebuild{options}"), 0)
            .0
    };
    let clean = search(TABLE.as_bytes(), "");
    assert_eq!(parse_hit_keys(&clean)[0], "tea");
    let utf16 = TABLE.encode_utf16().flat_map(u16::to_le_bytes);
    let utf16_with_bom: Vec<u8> = [0xff, 0xfe].into_iter().chain(utf16).collect();
    let latin1: Vec<u8> = TABLE.chars().map(|c| c as u8).collect();
    assert_eq!(search(&utf16_with_bom, ""), clean);
    assert_eq!(search(&latin1, " --encoding latin1"), clean);
    let with_header = format!("id\ttext\n{TABLE}");
    assert_eq!(search(with_header.as_bytes(), " --header"), clean);
    for text in [
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")),
        TABLE.replace('\n', "\r"),
        TABLE.replace('\n', "\t\t\n\t\n\n"),
        TABLE.replace('\t', " \t "),
        (TABLE.replace('"', "\"\""))
            .replacen('\t', "\t\"", 1)
            .replacen('\n', "\"\n", 1),
    ] {
        assert_eq!(search(text.as_bytes(), ""), clean, "{text:?}");
    }
}

#[test]
fn encoding_option_does_not_affect_utf8_files_or_queries() {
    let directory = TestDirectory::new();
    directory.write_file("queries", "чай tea\n");
    directory.write_file("notes/ascii", "tea");
    directory.write_file("notes/new", "чай");
    for (encoding, legacy_bytes) in [
        ("windows-1251", &b"\xf7\xe0\xe9"[..]),
        ("utf-16le", b"\x47\x04\x30\x04\x39\x04"),
    ] {
        directory.write_file("notes/old", legacy_bytes);
        let mut search =
            directory.build_command(&format!("search notes --rebuild --encoding {encoding}"));
        let queries = fs::File::open(directory.path("queries")).unwrap();
        let stdout = String::from_utf8(search.stdin(queries).output().unwrap().stdout).unwrap();
        assert_eq!(
            parse_hit_keys(&stdout),
            ["ascii", "new", "old"],
            "{encoding}"
        );
    }
}

#[test]
fn encoding_option_does_not_affect_utf8_stream() {
    let directory = TestDirectory::new();
    // Longer than the 1 MiB that is sniffed, and that prefix ends inside a character.
    let long = format!("{}\n", "чай ".repeat(95)).repeat(1600);
    assert!(!long.is_char_boundary(1 << 20));
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for (contents, encoding) in [
        ("чай\nчай\n".into(), "windows-1251"),
        ("чай\nчай\n".into(), "utf-16le"),
        ("\u{feff}чай\nчай\n".into(), "windows-1251"),
        (long.into_bytes(), "windows-1251"),
        (b"\xf7\xe0\xe9\n".repeat(2), "windows-1251"),
        (utf16("чай\nчай\n"), "utf-16le"),
    ] {
        directory.write_file("texts", contents);
        let fit = format!("stream fit texts model -k 1 --encoding {encoding}");
        let topics = directory.run(&fit, 0).0;
        assert!(topics.ends_with("  чай\n"), "{encoding}: {topics}");
    }
}

#[test]
fn search_refits_after_accumulated_updates() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", TABLE);
    directory.run("search a.tsv tea", 0);
    directory.write_file("a.tsv", format!("{TABLE}cup\tA cup of tea\n"));
    directory.run("search a.tsv tea", 0);
    directory.run("search a.tsv tea --index fresh", 0);
    let saved = |name| fs::read(directory.path(name)).unwrap();
    assert!(saved("a.tsv.lsi") == saved("fresh"));
}

#[test]
fn malformed_table_is_rejected_with_row_number() {
    let directory = TestDirectory::new();
    for (contents, reason) in [
        (&b"a\ttea\nb,bread"[..], "row 2 has 1 of 2 cells"),
        (b"a\ttea\n\tbread", "row 2 has no key"),
        (b"a\ttea\nb\tcr\xe8me", "line 2 is not UTF-8"),
        (b"a\0\t\0t\0", "line 1 has a NUL"),
    ] {
        directory.write_file("a.tsv", contents);
        for command_line in ["search a.tsv", "related a.tsv", "stream fit a.tsv model"] {
            directory.assert_fails(command_line, reason);
        }
    }
}

#[test]
fn ambiguous_table_produces_warning() {
    let directory = TestDirectory::new();
    for (contents, warning) in [
        ("ID\ttext\na\ttea", "row 1 is read as the header"),
        ("Nr\tInhalt\na\ta pot of tea", "row 1 is read as data"),
        ("a\ttea\n\na\tbread", "rows 1 and 3 share the key \"a\""),
        ("Report\t\na\tgreen tea", "row 1 has a key and no text"),
        ("a\ttea\t2023\nb\ttea\t2024", "the key is \"column_1\""),
        ("a pot of tea\t1\nrye bread\t2", "the key is the row number"),
        ("a,tea\nb,bread", "pass --format csv"),
    ] {
        directory.write_file("a.tsv", contents);
        let stderr = directory.run("related a.tsv", 0).1;
        assert!(
            stderr.starts_with("a.tsv: ") && stderr.contains(warning),
            "{stderr}"
        );
    }
    directory.write_file("a.tsv", "a\tgreen tea\nb\ttea\t\n");
    assert_eq!(directory.run("related a.tsv", 0).1, "");
}

#[test]
fn every_example_reads_same_documents_from_each_table_format() {
    const TSV: &str = "a\tgreen tea, \"hot\"\nb\thot tea pot\nc\trye bread pot\nd\trye bread\n";
    const CSV: &str =
        "a,\"green tea,\n\"\"hot\"\"\"\nb,hot tea pot\nc,rye bread pot\nd,rye bread\n";
    const WIDE_CSV: &str = "Inhalt;Art;Nr\ngreen tea, \"hot\";x;a\nhot tea pot;x;b\n\
        rye bread pot;y;c\nrye bread;y;d\n";
    let directory = TestDirectory::new();
    let run_examples = |name: &str, contents: &str, options: &str| {
        directory.write_file(name, contents);
        [
            format!("search {name} tea --rebuild"),
            format!("related {name}"),
            format!("topics {name}"),
            format!("stream fit {name} model -k 2"),
            format!("stream project {name} model"),
        ]
        .map(|command_line| directory.run(&format!("{command_line}{options}"), 0).0)
    };
    let expected = run_examples("a.tsv", TSV, "");
    for (name, contents, options) in [
        ("a.tsv", TSV.replace('\n', "\r"), ""),
        ("a.tsv", format!("Notes\n\nid\ttext\n{TSV}"), ""),
        ("a.txt", TSV.to_owned(), ""),
        ("a.csv", CSV.to_owned(), ""),
        ("a.csv", format!("id,text\n{CSV}").replace('\n', "\r\n"), ""),
        ("a.txt", CSV.to_owned(), " --format csv"),
        ("a.csv", WIDE_CSV.to_owned(), " -c inhalt --key-column nr"),
    ] {
        assert_eq!(
            run_examples(name, &contents, options),
            expected,
            "{contents:?}"
        );
    }
}

#[test]
fn stream_reads_rows_across_buffer_boundaries() {
    // The rows have an odd length, so that the 1 MiB blocks end at different offsets in a row.
    const ROW_COUNT: usize = 60_000;
    let format_row = |i| format!("{i:05},\"чай,\r\n{:81}\"\"tea\"\"\"\r\n", "");
    assert!(format_row(0).len() % 2 == 1 && ROW_COUNT * format_row(0).len() > 6 << 20);
    let directory = TestDirectory::new();
    directory.write_file("a.csv", String::from_iter((0..ROW_COUNT).map(format_row)));
    let stderr = directory.run("stream fit a.csv model -k 1", 0).1;
    assert_eq!(stderr.matches("is read as data").count(), 1, "{stderr}");

    let mut command = directory.build_command("stream project - model --format csv");
    let file = fs::File::open(directory.path("a.csv")).unwrap();
    let stdout = String::from_utf8(command.stdin(file).output().unwrap().stdout).unwrap();
    let expected = (0..ROW_COUNT).map(|i| format!("{i:05}\t1.000000"));
    assert!(stdout.lines().eq(expected));
}

#[test]
fn list_with_occasional_tab_has_one_document_per_line() {
    let directory = TestDirectory::new();
    directory.write_file("a.txt", "green\ttea\n\ntea, green\nrye bread\n");
    let (stdout, stderr) = directory.run("related a.txt -n 1", 0);
    assert_eq!(select_columns(&stdout, 0..2), ["1|3", "3|1"]);
    assert_eq!(stderr, "");
}

#[test]
fn rows_with_duplicate_keys_are_kept() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", "a\ttea\na\ttea\na (2)\ttea\n");
    let stdout = directory.run("search a.tsv tea", 0).0;
    assert_eq!(parse_hit_keys(&stdout), ["a", "a (3)", "a (2)"]);
}

#[test]
fn related_output_is_same_for_listed_keys_and_all_keys() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", TABLE);
    let all = directory.run("related a.tsv -n 1", 0).0;
    assert_eq!(select_columns(&all, 0..2), ["tea|pot", "pot|tea"]);
    assert_eq!(directory.run("related a.tsv -n 1 tea pot", 0).0, all);
    directory.assert_fails("related a.tsv tea cup", "no document has the key \"cup\"");
}

/// Returns the cells below `heading` in `csv_text`.
#[track_caller]
fn read_csv_column(csv_text: &str, heading: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv_text.as_bytes());
    let index = reader
        .headers()
        .unwrap()
        .iter()
        .position(|cell| cell == heading)
        .expect(csv_text);
    reader
        .records()
        .map(|row| row.unwrap()[index].to_owned())
        .collect()
}

#[test]
fn dedupe_writes_every_row_with_group_and_score() {
    let directory = TestDirectory::new();
    directory.write_file(
        "a.txt",
        "Zenith Holdings\nCafé Müller\n\n?!\nMULLER, cafe\nZenith Holding\n?!\n",
    );
    let score = lsi::compare_texts("Zenith Holding", "Zenith Holdings");
    let expected = format!(
        "text,group,score\nZenith Holdings,1,1.000\nCafé Müller,2,1.000\n?!,,\n\"MULLER, cafe\",2,1.000\nZenith Holding,1,{score:.3}\n?!,,\n"
    );
    assert_eq!(
        directory.run("dedupe a.txt", 0),
        (expected.clone(), String::new())
    );
    assert_eq!(
        directory.run("dedupe a.txt --bom", 0).0,
        format!("\u{feff}{expected}")
    );
    assert!(
        directory
            .run("dedupe a.txt -t 80", 2)
            .1
            .contains("at most 1")
    );

    directory.write_file("a.csv", expected);
    let stdout = directory.run("dedupe a.csv -c text", 0).0;
    assert!(stdout.starts_with("text,group,score,group_2,score_2\n"));
}

#[test]
fn dedupe_compares_all_columns_or_selected_columns() {
    let directory = TestDirectory::new();
    directory.write_file(
        "a.csv",
        "name,dose,note\nLorvex,40 mg,\nLorvex,80 mg,\nLORVEX,40mg,\n",
    );
    for (options, expected) in [
        ("", ["1", "", "1"]),
        (" -c name", ["1", "1", "1"]),
        (" -c NAME -c dose", ["1", "", "1"]),
        (" -c 1", ["1", "1", "1"]),
    ] {
        let stdout = directory.run(&format!("dedupe a.csv{options}"), 0).0;
        assert_eq!(read_csv_column(&stdout, "group"), expected, "{options}");
    }
    for contents in ["id,name\nA,Oak\nB,Elm\nC,Oak\n", "Oak,1\nElm,2\nOak,3\n"] {
        directory.write_file("a.csv", contents);
        let stdout = directory.run("dedupe a.csv", 0).0;
        assert_eq!(
            read_csv_column(&stdout, "group"),
            ["1", "", "1"],
            "{contents}"
        );
    }
}

#[test]
fn dedupe_ignores_keys_of_directory_and_keyed_table() {
    let directory = TestDirectory::new();
    let long_text = "green tea\n".repeat(20);
    for (name, text) in [("1", &*long_text), ("2", "rye"), ("3", &long_text)] {
        directory.write_file(&format!("notes/{name}"), text);
    }
    let stdout = directory.run("dedupe notes", 0).0;
    assert_eq!(read_csv_column(&stdout, "group"), ["1", "", "1"]);
    assert_eq!(read_csv_column(&stdout, "text")[0], long_text);

    directory.write_file("a.tsv", "1\tgreen tea\n2\trye\n3\tGreen tea\n");
    let (stdout, stderr) = directory.run("dedupe a.tsv", 0);
    assert_eq!(read_csv_column(&stdout, "group"), ["1", "", "1"]);
    assert!(stderr.contains("column 1 is read as a key"), "{stderr}");

    directory.write_file("a.tsv", "Our notes\n1\tgreen tea\n2\trye\n3\tGreen tea\n");
    let stdout = directory.run("dedupe a.tsv", 0).0;
    assert_eq!(read_csv_column(&stdout, "group"), ["", "1", "", "1"]);
}

#[test]
fn dedupe_writes_first_list_with_partners() {
    let directory = TestDirectory::new();
    directory.write_file("a.txt", "Café Müller\nZenith Holdings\nCAFE MULLER\n");
    directory.write_file("b.tsv", "x\tOak Ltd\n\ny\tCafe Muller\n");
    assert_eq!(
        directory.run("dedupe a.txt b.tsv --many", 0).0,
        "text,match_row,match_column_1,match_column_2,score\nCafé Müller,3,y,Cafe Muller,1.000\n\
         Zenith Holdings,,,,\nCAFE MULLER,3,y,Cafe Muller,1.000\n"
    );
    let stdout = directory.run("dedupe a.txt b.tsv", 0).0;
    assert_eq!(read_csv_column(&stdout, "match_row").concat(), "3");

    directory.write_file("c.txt", "Zenith Holding\n");
    let (stdout, stderr) = directory.run("dedupe a.txt c.txt -t 1", 0);
    assert_eq!(read_csv_column(&stdout, "score"), ["", "", ""]);
    assert!(stderr.contains("lower --threshold"), "{stderr}");
}

#[test]
fn dedupe_pairs_columns_of_two_tables() {
    let directory = TestDirectory::new();
    directory.write_file("a.csv", "name,town\nAcme,York\nOak,Hull\n");
    directory.write_file("b.csv", "Town;Phone;Name\nHull;555;Oak\nYork;777;Acme\n");
    directory.write_file("c.csv", "Our suppliers,\r\n\r\n,Supplier\r\n\r\n,Oak\r\n");
    directory.write_file("d.csv", "town,supplier\nHull,Oak\n");
    for (arguments, expected) in [
        ("b.csv", ["3", "2"]),
        ("c.csv -c name --other-column supplier", ["", "5"]),
    ] {
        let stdout = directory.run(&format!("dedupe a.csv {arguments}"), 0).0;
        assert_eq!(read_csv_column(&stdout, "match_row"), expected);
    }
    directory.assert_fails("dedupe a.csv d.csv", "cannot pair the columns");
}

#[test]
fn dedupe_output_is_independent_of_csv_dialect() {
    const CSV: &str = "No,Name\n1,\"Oak, \"\"Ash\"\" Co\"\n2,Tarn Paints\n3,OAK ASH CO\n";
    const EXPECTED: &str = "No,Name,group,score\n1,\"Oak, \"\"Ash\"\" Co\",1,1.000\n2,Tarn Paints,,\n3,OAK ASH CO,1,1.000\n";
    let replace_delimiter = |delimiter: &str| {
        CSV.replace(',', delimiter)
            .replace(&format!("{delimiter} "), ", ")
    };
    let directory = TestDirectory::new();
    for (contents, options) in [
        (CSV.to_owned(), ""),
        (format!("\u{feff}{}", CSV.replace('\n', "\r\n")), ""),
        (CSV.replace('\n', "\r"), ""),
        (CSV.replace('\n', "\n\n,\n"), ""),
        (CSV.replace('\n', ",\n"), ""),
        (replace_delimiter(";"), ""),
        (replace_delimiter("\t"), ""),
        (replace_delimiter(" , "), ""),
        (replace_delimiter(":"), " -d :"),
        (format!("sep=:\n{}", replace_delimiter(":")), ""),
        (format!("Customers\n{CSV}"), ""),
        (
            format!("Customers, March\n\n{}", replace_delimiter(";")),
            "",
        ),
    ] {
        directory.write_file("a.csv", &contents);
        for column in ["name", "2"] {
            let (stdout, stderr) = directory.run(&format!("dedupe a.csv -c {column}{options}"), 0);
            assert_eq!(stdout, EXPECTED, "{contents:?}");
            assert_eq!(
                stderr.contains("omitted: \"Customers"),
                contents.starts_with("Customers")
            );
        }
    }
}

#[test]
fn dedupe_reports_whether_first_row_is_header() {
    const NAMES: &str = "Velmo Tools\nVelmo Tools\nTarn Paints\n";
    let directory = TestDirectory::new();
    for (contents, options, expected_message) in [
        (NAMES.to_owned(), "", "row 1 is read as data"),
        (
            NAMES.replace('\n', ",York\n").replace("ts,York", "ts,Hull"),
            "",
            "row 1 is read as data",
        ),
        (format!("Name\n{NAMES}"), "", "row 1 is read as the header"),
        (format!("Firma\n{NAMES}"), " --header", ""),
        ("Name\nname\nOak\n".to_owned(), " --no-header", ""),
    ] {
        directory.write_file("a.csv", &contents);
        let (stdout, stderr) = directory.run(&format!("dedupe a.csv{options}"), 0);
        assert_eq!(
            read_csv_column(&stdout, "group"),
            ["1", "1", ""],
            "{contents:?}"
        );
        assert!(stderr.contains(expected_message), "{stderr}");
        assert_eq!(stderr.is_empty(), expected_message.is_empty(), "{stderr}");
    }
}

#[test]
fn dedupe_keeps_rows_between_stray_quotes() {
    const NAMES: [&str; 4] = ["\"Big Sky poster", "Oak shelf", "Oak shelf", "Monitor 24\""];
    let directory = TestDirectory::new();
    for (name, contents) in [
        ("a.tsv", format!("name\n{}", NAMES.join("\n"))),
        ("a.tsv", format!("name\tnote\n{}\tx", NAMES.join("\tx\n"))),
        ("a.txt", format!("name\n{}", NAMES.join("\n"))),
    ] {
        directory.write_file(name, contents);
        let stdout = directory
            .run(&format!("dedupe {name} --header -c name"), 0)
            .0;
        assert_eq!(read_csv_column(&stdout, "name"), NAMES);
        assert_eq!(read_csv_column(&stdout, "group"), ["", "1", "1", ""]);
    }
    for (name, contents, row_count, expected_message) in [
        (
            "a.csv",
            "name\n\"Oak\nElm\nAsh 24\"\n",
            1,
            "row 2 has a quoted cell that spans",
        ),
        (
            "a.csv",
            "name\n\"Oak\nElm\n\"Ash\"\n",
            3,
            "row 2 opens a quote",
        ),
        ("a.tsv", "name\tnote\nOak\t\"two\nlines\"\nElm\tx\n", 2, ""),
        (
            "a.tsv",
            "name\tnote\nOak\nElm\tx\n",
            2,
            "row 2 has 1 of 2 cells",
        ),
    ] {
        directory.write_file(name, contents);
        let (stdout, stderr) = directory.run(&format!("dedupe {name}"), 0);
        assert_eq!(read_csv_column(&stdout, "name").len(), row_count);
        assert!(stderr.contains(expected_message), "{stderr}");
    }
}

#[test]
fn dedupe_rejects_malformed_table_with_cause() {
    let directory = TestDirectory::new();
    for (contents, options, reason) in [
        (&b"Note,Name\na,b\n"[..], " -c town", "[\"Note\", \"Name\"]"),
        (b"a,b\n", " -c 3", "a number from 1 to 2"),
        (b"name,Name\na,b\n", " -c name", "several columns"),
        (b"name\nOak\nAcme, Ltd\n", "", "row 3 has more cells"),
        (b"name\n", "", "no rows below the header"),
        (b"\n,\n", "", "no rows"),
        (b"tea\ncr\xe8me", "", "line 2 is not UTF-8"),
        (b"a\0,\0t\0", "", "line 1 has a NUL"),
    ] {
        directory.write_file("a.csv", contents);
        directory.assert_fails(&format!("dedupe a.csv{options}"), reason);
    }
}

#[test]
fn dedupe_escapes_formulas_in_cells_and_headings() {
    let directory = TestDirectory::new();
    directory.write_file(
        "a.csv",
        "name,@note\nOak,=1+1\nElm,\" +A1\"\nAsh,-5\nFir,-inf\nYew,\x1b[2J=A\x1bB\n",
    );
    let stdout = directory.run("dedupe a.csv a.csv -c name", 0).0;
    for heading in ["'@note", "match_@note"] {
        assert_eq!(
            read_csv_column(&stdout, heading),
            ["'=1+1", "'+A1", "-5", "'-inf", "[2J=A B"]
        );
    }
}

#[test]
fn output_escapes_formulas_and_control_characters() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", "=1+1\tgreen\x1b[2J tea\n-5\t\"green\x1b[2J tea\n");
    let stdout = directory.run("related a.tsv", 0).0;
    assert_eq!(select_columns(&stdout, 0..2), ["'=1+1|-5", "-5|'=1+1"]);
    let stdout = directory.run("search a.tsv tea", 0).0;
    assert!(stdout.contains("green [2J [tea]") && !stdout.contains('\x1b'));
}

/// Returns the JSON data of the HTML report at `path`.
fn read_report_data(path: PathBuf) -> serde_json::Value {
    let html = fs::read_to_string(path).unwrap();
    let json = html.split_once("application/json\">").unwrap().1;
    serde_json::from_str(json.split_once('<').unwrap().0).unwrap()
}

#[test]
fn topics_map_separates_clusters() {
    let themes = ["ships", "ovens", "violins", "planets"];
    let mut rng = fastrand::Rng::with_seed(1);
    let format_line = |index: usize| {
        let theme = themes[index % 4];
        let words = (0..8).map(|_| format!(" {}{}", rng.lowercase(), &theme[..4]));
        format!("the {theme} are in the{}\n", String::from_iter(words))
    };
    let directory = TestDirectory::new();
    directory.write_file("a.txt", String::from_iter((0..120).map(format_line)));
    let stdout = directory.run("topics a.txt --clusters 4 -k 8", 0).0;
    for theme in themes {
        assert!(stdout.contains(&format!("(30): {theme}")), "{stdout}");
    }

    let data = read_report_data(directory.path("target/topics.html"));
    assert_eq!(data["singularValues"].as_array().unwrap().len(), 8);
    let points: Vec<(f64, f64, usize, [String; 2])> =
        serde_json::from_value(data["points"].clone()).unwrap();
    assert_eq!(points.len(), 120);
    for point in &points {
        let mut nearest = Vec::from_iter(&points);
        nearest.sort_by_key(|other| (other.0 - point.0).hypot(other.1 - point.1).to_bits());
        assert!(nearest[..10].iter().all(|other| other.2 == point.2));
    }
}

#[test]
fn topics_escapes_text_and_exports_equal_vectors() {
    const MARKUP: &str = "</script><!--<script> {{script}} {{data}} & tea";
    let directory = TestDirectory::new();
    let table = format!("=1+1\tgreen tea\n{MARKUP}\t{MARKUP}\na,\"b\tgreen tea leaf\nnone\t\n");
    directory.write_file("a.tsv", table);
    directory.run(
        "topics a.tsv --report r.html --vectors v.npy --vectors v.csv",
        0,
    );
    let data = read_report_data(directory.path("r.html"));
    let points = data["points"].as_array().unwrap();
    assert_eq!(points.len(), 3);
    assert!(
        points
            .iter()
            .any(|point| point[3] == serde_json::json!([MARKUP, MARKUP]))
    );

    let csv_text = fs::read_to_string(directory.path("v.csv")).unwrap();
    assert_eq!(
        read_csv_column(&csv_text, "key"),
        ["'=1+1", MARKUP, "a,\"b", "none"]
    );
    let vectors: lsi::ndarray::Array2<f64> =
        ndarray_npy::read_npy(directory.path("v.npy")).unwrap();
    for (number, column) in (1..).zip(vectors.columns()) {
        let expected = Vec::from_iter(column.iter().map(|x| format!("{x:.6}")));
        assert_eq!(
            read_csv_column(&csv_text, &format!("factor_{number}")),
            expected
        );
    }
    assert!((vectors.row(0).pow2().sum() - 1.0).abs() < 1e-9);
}

#[test]
fn topics_accepts_degenerate_collections_and_never_overwrites_input() {
    let directory = TestDirectory::new();
    for contents in ["tea", "tea\ntea\ntea", "tea\nrye", "tea pot\n?\nrye pot"] {
        directory.write_file("a.csv", contents);
        directory.run("topics a.csv --clusters 9 -k 50", 0);
        let data = read_report_data(directory.path("target/topics.html"));
        assert!(data["points"][0][0].is_f64(), "{data}");
    }
    directory.assert_fails("topics a.csv --vectors ./a.csv", "it is the input");
    directory.assert_fails("topics a.csv --vectors v.txt", ".npy or .csv");
    directory.assert_fails("topics a.csv --key cup", "no document has the key");
    directory.write_file("a.csv", "id,text\na,\nb,?\n");
    directory.assert_fails("topics a.csv", "have no words");
}

#[test]
fn topics_aligns_vectors_with_lines_and_lists_each_word_once() {
    let directory = TestDirectory::new();
    let list = "title\n\ngreen tea tea\n\n \nblack tea tea\nrye bread tea\n?\n";
    directory.write_file("a.txt", list);
    let (stdout, stderr) =
        directory.run("topics a.txt --header --vectors v.npy --vectors v.csv", 0);
    assert!(
        stderr.contains("1 of 4 documents have no vector"),
        "{stderr}"
    );
    let vectors: lsi::ndarray::Array2<f64> =
        ndarray_npy::read_npy(directory.path("v.npy")).unwrap();
    let norms = Vec::from_iter(vectors.outer_iter().map(|row| row.dot(&row).round()));
    assert_eq!(norms, [0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0]);
    let csv_text = fs::read_to_string(directory.path("v.csv")).unwrap();
    assert_eq!(
        read_csv_column(&csv_text, "key"),
        ["", "3", "", "", "6", "7", "8"]
    );

    let section = stdout.split("Nearest ").nth(1).unwrap();
    let entries = section.lines().filter_map(|line| line.split_once(':'));
    let words = Vec::from_iter(entries.map(|(word, _)| word));
    assert_eq!(words.len(), 3, "{stdout}");
    assert_eq!(HashSet::<_>::from_iter(words).len(), 3, "{stdout}");
}

#[test]
fn binary_file_is_rejected_with_its_format() {
    let directory = TestDirectory::new();
    for (contents, expected_message) in [
        (&b"\x1f\x8b\x08\0\0\0"[..], "a gzip file"),
        (b"PK\x03\x04\x14\0", "a ZIP archive"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "to plain text"),
        (b"t\0e\0a\0\r\0\n\0t\0e\0a\0", "--encoding utf-16le"),
    ] {
        directory.write_file("a", contents);
        directory.assert_fails("topics a", expected_message);
    }
}

#[test]
fn summarize_splits_only_between_sentences() {
    let directory = TestDirectory::new();
    // `|` is a space and `¶` is a line break, each of which separates two sentences.
    for text in [
        "Am 3. Oktober 1990 kam die Einheit.|Der 1. FC Köln gewann z. B. das Spiel.|Es kamen ca. \
         300 Gäste bzw. Fans, vgl. Abb. 2.|Das war im Jahr 1991.|Köln feierte.",
        "It opened on Jan. 5.|Mrs. May and J. A. Smith of the U.S. Army left the U.S.|They are in \
         Fig. 3.|Prices rose.|1. Buy tea.",
        "The voyage¶The ship that we had seen in the harbor of\nLisbon sailed at dawn, with all of its\n\
         crew.¶## Cargo of the ship that sailed at dawn¶Tea¶- green tea¶- black tea",
    ] {
        directory.write_file("a.txt", text.replace('|', " ").replace('¶', "\n"));
        let expected = text.replace('\n', " ").replace(['|', '¶'], "\n") + "\n";
        assert_eq!(directory.run("summarize a.txt -n 99", 0).0, expected);
    }
}

#[test]
fn summarize_shortens_text_without_punctuation() {
    let directory = TestDirectory::new();
    for clause in [
        "ทุกคนมีสิทธิในการศึกษา ",
        "ทุกคนมีสิทธิในการศึกษา\n",
        "and then we sailed ",
        "我们喜欢绿茶",
    ] {
        directory.write_file("a.txt", clause.repeat(500));
        let stdout = directory.run("summarize a.txt -n 3", 0).0;
        assert!((1..1000).contains(&stdout.chars().count()), "{stdout}");
    }
}

#[test]
fn summarize_selects_one_sentence_for_each_topic() {
    let directory = TestDirectory::new();
    directory.write_file(
        "a.txt",
        "Notes\r\n\r\nDr. Lee sailed the ship into the\r\nharbor at dawn. The ship sailed out of the \
         harbor. A ship is sailing to the harbor again. We baked the bread in an oven. She is \
         baking bread in the oven. Nobody has seen the old clock.",
    );
    let stdout = directory.run("summarize a.txt -n 2", 0).0;
    let lines = Vec::from_iter(stdout.lines());
    assert!(
        matches!(lines[..], [a, b] if a.contains("ship") && b.contains("bread")),
        "{stdout}"
    );
    let stdout = directory.run("summarize a.txt -n 9", 0).0;
    assert!(stdout.starts_with("Notes\nDr. Lee sailed the ship into the harbor at dawn.\n"));
    directory.write_file("a.txt", "?\n");
    directory.assert_fails("summarize a.txt", "has no sentences");
}

#[test]
fn closed_pipe_is_not_an_error() {
    let directory = TestDirectory::new();
    directory.write_file("a.tsv", TABLE);
    for command_line in [
        "search a.tsv tea",
        "related a.tsv",
        "dedupe a.tsv -t 0.1",
        "topics a.tsv",
        "summarize a.tsv",
    ] {
        assert!(!directory.run(command_line, 0).0.is_empty());
        let closed_pipe = || Stdio::from(io::pipe().unwrap().1);
        fs::remove_file(directory.path("a.tsv.lsi")).ok();
        let status = directory
            .build_command(command_line)
            .stdout(closed_pipe())
            .stderr(closed_pipe())
            .status();
        assert!(status.unwrap().success(), "{command_line}");
    }
}

#[test]
fn evaluate_matches_independent_baseline_and_metrics() {
    let pairs = |tsv: &str| {
        let rows = tsv.lines().map(|line| line.split_once('\t').unwrap());
        Vec::from_iter(rows.map(|(a, b)| (a.to_owned(), b.to_owned())))
    };
    // No word is a stop word or has an inflection, so both of the example's baselines are equal.
    let documents = "a\ttea tea pot\nb\tgreen tea leaf cup pot\nc\trye pot\nd\trye loaf jam\n";
    let queries = "1\ttea pot\n2\trye tea\n3\tjam\n";
    let qrels = "1\tb\n1\td\n2\tb\n2\tc\n";
    let directory = TestDirectory::new();
    for (name, tsv) in [("docs", documents), ("queries", queries), ("qrels", qrels)] {
        directory.write_file(&format!("food/{name}.tsv"), tsv);
    }
    let collection = JudgedCollection::new(pairs(documents), pairs(queries), &pairs(qrels));
    let run = collection.search_bm25(lsi::Tokenizer::default());
    let [ndcg, map] =
        [ndcg_at_10, average_precision].map(|metric| collection.evaluate(&run, metric));
    let stdout = directory.run("evaluate food", 0).0;
    let expected = format!("{:<14}{ndcg:>14.3}{map:>14.3}", "food");
    assert!(stdout.contains(&expected), "{expected}\n{stdout}");
}
