//! What the shell says to a newcomer's first mistakes. `INSTA_UPDATE=always cargo test` rewrites the snapshots.

use crate::common::{root, shell};

const GIVEN: &str = r#"let nums = sc.parallelize(1 to 4, 1); let pairs = nums.map(|x| [x, x]); let xs = [3, 1]; let s = "a b"; let row = #{status: 200}"#;

/// The report of each mistake, made in a session that holds a few variables.
fn reports(mistakes: &[&str]) -> String {
    let report =
        |mistake| shell(&["--quiet", "--master", "local"]).stdin(format!("{GIVEN}\n{mistake}\n")).run().failed();
    mistakes.iter().map(report).collect::<Vec<_>>().join("\n").replace(root().to_str().unwrap(), "CHECKOUT")
}

#[test]
fn from_scala() {
    let mistakes = [
        "val n = 1",
        "var n = 1",
        "val (a, b) = xs",
        "def double(x: Int) = x * 2",
        "let n: Int = 1",
        "nums.map(x => x * 2)",
        "nums.map { x => x * 2 }",
        "nums.reduce((a, b) => a + b)",
        "pairs.reduceByKey(_ + _)",
        "nums.map(_ * 2)",
        "pairs.sortBy(_._2)",
        "pairs.map { case (k, v) => v }",
        "pairs.join(pairs).map(|(k, (a, b))| a + b)",
        "pairs.map(|kv| kv._1).collect",
        "nums.map(|x| (x, 1))",
        "nums.map(|x| x -> 1)",
        "nums.fold(0)(|a, b| a + b)",
        "s.toUpperCase",
        "s.toInt",
        "xs.mkString(\",\")",
        "xs.size",
        "xs(0)",
        "sc.parallelize(List(1, 2))",
        "sc.parallelize(0 until 10)",
        "println(s\"$s!\")",
        "for (i <- 1 to 3) println(i)",
        "let n = if (true) 1 else 2",
        "row.get(\"x\").getOrElse(0)",
        "Some(1)",
        "nums ++ nums",
        "new HashPartitioner(2)",
        "nums.toDF()",
        "import org.apache.spark._",
        "case class Person(name: String)",
    ];
    insta::assert_snapshot!(reports(&mistakes));
}

#[test]
fn from_python() {
    let mistakes = [
        "n = 1",
        "nums.map(lambda x: x * 2)",
        "def double(x):",
        "for x in xs:",
        "pairs.reduce_by_key(|a, b| a + b)",
        "sc.textFile('data.txt')",
        "nums.filter(|x| x > 1 and x < 4)",
        "nums.filter(|x| not x > 1)",
        "pairs.sortByKey(ascending=false)",
        "pairs.sortByKey(False)",
        "let n = None",
        "[x * 2 for x in xs]",
        "let d = {\"a\": 1}",
        "xs[0:1]",
        "s.upper()",
        "s.strip()",
        "s.startswith(\"a\")",
        "int(\"3\")",
        "str(3)",
        "len(nums)",
        "sorted(xs)",
        "row.items()",
        "print(f\"{s}!\")",
        "print \"hello\"",
        "# a comment",
        "from pyspark import SparkContext",
        "spark.read.csv(\"a.csv\")",
        "quit",
        "help",
    ];
    insta::assert_snapshot!(reports(&mistakes));
}

#[test]
fn from_javascript() {
    let mistakes = [
        "function double(x) { return x * 2 }",
        "xs.map(function (x) { return x })",
        "xs.map((x) => x * 2)",
        "xs.length",
        "xs.forEach(|x| println(x))",
        "s.includes(\"a\")",
        "console.log(s)",
        "Math.sqrt(2)",
        "parseInt(\"3\")",
        "JSON.parse(s)",
        "s === \"a\"",
        "let n = null",
        "let n = xs[0] > 1 ? 1 : 2",
        "for (let i = 0; i < 3; i++) { }",
        "for (const x of xs) { }",
        "s.split(/ +/)",
        "let o = {a: 1}",
    ];
    insta::assert_snapshot!(reports(&mistakes));
}

#[test]
fn slips() {
    let mistakes = [
        "pairs.reduceByKy(|a, b| a + b)",
        "nums.cont",
        "pars.count",
        "row.stauts",
        "pairs.collect().map(|k, v| v)",
        "let [a, b, c] = xs",
        "nums.filter(|x| x = 1).count",
        "nums[0]",
        "for n in nums { }",
        "nums.price",
        "nums.columns",
        "nums.reverse()",
        "nums.countByValue.top(2)",
        "nums.map(|r| { r.a, r.b })",
        "row.Unit Price",
        "sqrt(s, 1)",
        "nums.take()",
        "nums.take",
        "xs.reduceByKey(|a, b| a + b)",
        "nums.to_upper()",
        "textFile(\"a\")",
        "pairs.map(|(k, v)| v)",
        "regex(\"\\d+\")",
        "s * 2.5",
        "fn f() { xs }\nf()",
        "nums.map(|x| x + 1",
        "println(\"unclosed)",
        "sc.textFile(\"absent.txt\").count",
    ];
    insta::assert_snapshot!(reports(&mistakes));
}

#[test]
fn a_task_error_shows_the_closure_the_action_and_the_record() {
    let lines = format!(
        "fn ratio(x) {{\n    10 / (x - 3)\n}}\nlet ratios = nums.map(|x| ratio(x)){}ratios.collect",
        "\n".repeat(20)
    );
    insta::assert_snapshot!(reports(&[&lines]));
}
