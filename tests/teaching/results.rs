//! `show` and `plot`.

use insta::assert_snapshot;
use unicode_width::UnicodeWidthStr;

use crate::common::eval;
use crate::terminal::Terminal;

#[test]
fn show_makes_columns_of_fields_items_or_whole_records() {
    let code = r#"
        sc.parallelize([#{city: "Oslo", rain: 763}, #{city: "Lima", rain: 16.5, coast: true}, #{city: (), rain: ()}]).show()
        sc.parallelize([["a", [1, 2]], ["b", []]]).show
        sc.parallelize([[1, 2, 3], [4]]).show()
        sc.parallelize(8 to 100).show(3)
        sc.parallelize([1, "one", #{}]).show()
        sc.parallelize(["a", "b", "a"]).countByValue().show()
        sc.emptyRDD().show()"#;
    assert_snapshot!(eval(code).ok());
}

#[test]
fn show_aligns_wide_characters_and_spells_out_controls() {
    let table = eval(r#"[["日本語", "👩‍🔬"], ["e\u0301", "\x1b[2J\n"], ["plain", "🎉🎉"]].show()"#).ok();
    assert!(table.contains(r"\u{1b}[2J\n") && !table.contains('\x1b'), "{table}");
    assert!(table.lines().all(|line| line.width() == table.lines().next().unwrap().width()), "{table}");
}

#[test]
fn show_fits_the_terminal_and_names_what_it_leaves_out() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::start(home.path(), &["--quiet"], &[], 40);
    terminal.wait_for_line("rhai>");
    terminal.enter(r#"let t = "a long piece of text"; [#{a: t, b: 1234567, c: t, d: t, e: t}].show()"#, "no room");
    let screen = terminal.text();
    assert_snapshot!(screen[screen.find('╭').unwrap()..]);
}

#[test]
fn plot_draws_bars_and_histograms() {
    let code = r#"
        sc.parallelize([["many", 12000], ["日本", 4500], ["few", 1], ["none", 0]]).plot()
        print(""); [["gain", 2.5], ["loss", -1.25], ["odd", 0.0 / 0.0]].plot
        print(""); sc.parallelize(0..100).map(|n| n * n).plot()
        print(""); [7, 7].plot()"#;
    assert_snapshot!(eval(code).ok());
}

#[test]
fn an_array_and_an_rdd_give_the_same_histogram() {
    let numbers = "[0.5, 1, 2, 2, 3, 5, 8, 10.5]";
    assert_eq!(eval(&format!("{numbers}.plot()")).ok(), eval(&format!("sc.parallelize({numbers}).plot()")).ok());
}

#[test]
fn a_range_is_shown_as_its_array_is() {
    assert_eq!(eval("(1 to 3).show(); (1..4).plot()").ok(), eval("[1, 2, 3].show(); [1, 2, 3].plot()").ok());
}

#[test]
fn what_cannot_be_shown_says_what_would_work() {
    assert!(eval(r#"sc.parallelize(["a"]).plot()"#).failed().contains("countByValue().plot()"));
    assert!(eval("sc.parallelize([1]).show(-1)").failed().contains("from 0 up, not -1"));
}
