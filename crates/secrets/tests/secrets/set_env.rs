//! Setting and removing variables.

use arcane_secrets::EditError::{self, *};
use arcane_secrets::MASK;

pub fn set_env(text: &str, set: &[(&str, &str)], unset: &[&str]) -> Result<String, EditError> {
    let set: Vec<_> = set
        .iter()
        .map(|&(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    arcane_secrets::set_env(
        text,
        &set,
        &unset
            .iter()
            .map(|&name| name.to_owned())
            .collect::<Vec<_>>(),
    )
}

#[test]
fn only_the_value_changes() {
    for (before, after) in [
        ("# A=1\nA=old\nAB=old\n", "# A=1\nA=new\nAB=old\n"),
        (
            "\u{feff}export A = old  # why\r\n",
            "\u{feff}export A = new  # why\r\n",
        ),
        ("A='old' # why", "A='new' # why"),
        ("A=\"one\ntwo\"\nB=1\n", "A=\"new\"\nB=1\n"),
        ("A: old\n", "A: new\n"),
        ("A=\r\nB=1\r\n", "A=new\r\nB=1\r\n"),
        ("A\r\nB=1\r\n", "A=new\r\nB=1\r\n"),
        ("A=1\nB=\"\nA=2\"\nA=3\n", "A=new\nB=\"\nA=2\"\nA=new\n"),
        ("A=${broken\n", "A=new\n"),
    ] {
        assert_eq!(set_env(before, &[("A", "new")], &[]).unwrap(), after);
    }
}

#[test]
fn a_new_variable_goes_at_the_end_with_the_files_line_ends() {
    for (before, after) in [
        ("", "A=1\n"),
        ("\u{feff}", "\u{feff}A=1\n"),
        ("B=2", "B=2\nA=1\n"),
        ("B=2\r\n# end", "B=2\r\n# end\r\nA=1\r\n"),
    ] {
        assert_eq!(set_env(before, &[("A", "1")], &[]).unwrap(), after);
    }
}

#[test]
fn values_are_quoted_so_that_compose_reads_them_back() {
    for (old, value, written) in [
        ("x", "", ""),
        ("x # why", "", "\"\" # why"),
        ("x\u{a0} # why", "", "\"\"\u{a0} # why"),
        ("x", "a b #c", "'a b #c'"),
        ("x", "$HOME ${A}", "'$HOME ${A}'"),
        ("x", "say \"hi\"", "'say \"hi\"'"),
        ("'x'", "it's", "\"it's\""),
        ("'x'", "C:\\new\\", r#""C:\\new\\""#),
        ("\"x\"", "$a \"b\"", r#""\$a \"b\"""#),
        ("x", "one\r\ntwo", r#""one\r\ntwo""#),
    ] {
        assert_eq!(
            set_env(&format!("A={old}\n"), &[("A", value)], &[]).unwrap(),
            format!("A={written}\n")
        );
    }
}

#[test]
fn unset_removes_every_line_of_the_variable() {
    for (before, after) in [
        (
            "# keep\n  export A=1 # gone\r\nB=2\r\nA='x\ny'",
            "# keep\nB=2\r\n",
        ),
        ("\u{feff}A=1\nB=2\n", "\u{feff}B=2\n"),
        ("A=1\u{a0} \nB=2\n", "B=2\n"),
        ("B='2' A=1\nC=3\n", "B='2' \nC=3\n"),
    ] {
        assert_eq!(set_env(before, &[], &["A"]).unwrap(), after);
    }
}

#[test]
fn bad_requests_are_refused_without_quoting_a_value() {
    for name in ["", "1A", "A B", "A=swordfish", "A\nB", "É"] {
        assert_eq!(
            set_env("", &[("OK", "1"), (name, "1")], &[]),
            Err(BadName {
                list: "set",
                position: 2
            })
        );
    }
    assert_eq!(set_env("# A=1\n", &[], &["A"]), Err(NotSet("A".to_owned())));
    assert_eq!(
        set_env("A=1\n", &[("A", "2")], &["A"]),
        Err(RepeatedName("A".to_owned()))
    );
    assert_eq!(
        set_env("", &[("A", "a\0b")], &[]),
        Err(NulInValue("A".to_owned()))
    );
    assert_eq!(set_env("", &[("A", MASK)], &[]), Err(Placeholder));
    assert!(matches!(
        set_env("B='open\n", &[("A", "1")], &[]),
        Err(Unreadable(_))
    ));
    assert!(matches!(
        set_env("B=${\n", &[("A", "1")], &[]),
        Err(WouldNotParse(_))
    ));
}
