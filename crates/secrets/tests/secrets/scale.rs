//! Huge and hostile inputs. Nothing is timed: at these sizes, quadratic work would never finish.

use arcane_secrets::FileKind::{Compose, Dotenv};
use arcane_secrets::{Known, MASK, mask_reply, redact_resource, set_env};
use serde_json::json;

const MEGABYTE: usize = 1 << 20;

fn repeated(piece: &str, bytes: usize) -> String {
    piece.repeat(bytes / piece.len())
}

#[test]
fn ten_megabytes_lose_the_password_at_their_end() {
    let text = repeated("//a/", 10 * MEGABYTE) + " //me:swordfish@host";
    let (mut resource, mut result) = (json!({"message": text}), json!({"message": text}));
    redact_resource("get-container", "a", &mut resource);
    mask_reply("get-container", &mut result, &mut Known::default());
    assert!(resource["message"].as_str().unwrap().ends_with("/ //host"));
    assert!(
        result["message"]
            .as_str()
            .unwrap()
            .ends_with(&format!("/ //{MASK}@host"))
    );
}

#[test]
fn free_text_of_any_shape_is_scrubbed() {
    let mut known = Known::default();
    known.learn("aaaaaaaa");
    known.learn(&(repeated("a", MEGABYTE) + "b"));
    let scrubber = known.scrubber();
    for piece in [
        "/",
        "@",
        "://a/",
        "//a:b@c ",
        "@sha256:",
        "?key=",
        "&",
        "Bearer ",
        " ",
        "eyJ",
        "-----BEGIN ",
        "a",
        "key:",
        "key=\"",
        "key=[\"a\",",
        "token ",
        "token is ",
        "<key>",
        "name=key ",
        "password=a ",
        "key=a(\"",
        " -p",
        "mysql -p ",
        "/hook/",
        "sk-",
        "$1$",
        ":AA",
        "@tcp(",
        "\\",
    ] {
        let text = repeated(piece, MEGABYTE / 8) + "@ //me:swordfish@host";
        assert!(!scrubber.text(&text).contains("swordfish"), "{piece}");
    }
}

#[test]
fn commands_and_values_of_any_shape_are_learned() {
    for piece in ["'", "\" '", "--a ", "a=", "a:b,", "\n"] {
        let text = repeated(piece, MEGABYTE / 4);
        let mut known = Known::default();
        let mut value =
            json!({"config": {"cmd": [text, "Sw0rdfish"], "env": [format!("A={text}")]}});
        mask_reply("get-container", &mut value, &mut known);
        assert_eq!(known.scrubber().text("Sw0rdfish"), MASK, "{piece}");
    }
}

#[test]
fn files_of_any_shape_are_masked() {
    for piece in [
        "${", "${A:-", "${A:-{}", "$A", "# a: ", "# Note: ", "# is ", "A='b' ", "A=b\n", "[", "- ",
        "? ", "&a ", "\\",
    ] {
        let text = format!("A: swordfish\nB: {}", repeated(piece, MEGABYTE / 4));
        for kind in [Compose, Dotenv] {
            assert!(
                !kind
                    .mask(&text, &mut Known::default())
                    .contains("swordfish"),
                "{piece}"
            );
        }
    }
}

#[test]
fn a_long_file_is_edited_and_compared() {
    let text = repeated("A='b' # note this\r\n", MEGABYTE / 2) + "TZ=UTC\r\n";
    let edited = Dotenv.edit(&text, "UTC", "CET", &Known::default()).unwrap();
    assert!(
        Dotenv
            .diff(&text, &edited, &mut Known::default())
            .ends_with("-TZ=UTC\n+TZ=CET\n")
    );
    assert_eq!(
        set_env(&text, &[], &["A".to_owned()]).unwrap(),
        "TZ=UTC\r\n"
    );
}

#[test]
fn aliases_are_never_expanded() {
    let mut text = String::from("x-0: &a0 [A=swordfish]\n");
    for level in 1..5000 {
        text.push_str(&format!("x-{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    }
    text.push_str("services: {a: {environment: *a4999}}\n");
    assert_eq!(
        Compose.mask(&text, &mut Known::default()),
        text.replace("swordfish", MASK)
    );
}

#[test]
fn deep_nesting_is_refused() {
    let text = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(
        Compose.check(&text).unwrap_err().cause,
        "lists and mappings are nested too deeply"
    );
}
