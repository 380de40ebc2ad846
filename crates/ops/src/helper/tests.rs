//! The script itself, on real files. These need `busybox` and util-linux's `script`, so they run only when asked for:
//! `cargo test -p arcane-ops helper -- --ignored`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use arcane_engine::{Frame, Socket};
use futures_util::{StreamExt, TryStreamExt, sink, stream};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio_util::codec::{BytesCodec, FramedRead};

use super::terminal::Terminal;
use super::tree::Tree;
use super::{Checked, SCRIPT, Shell, first_line, without_comments};

/// All that Arcane's tools image has.
const APPLETS: [&str; 14] = [
    "sh", "sleep", "find", "gzip", "stat", "readlink", "head", "rm", "mkdir", "mv", "rmdir",
    "mktemp", "tar", "test",
];
const PATIENCE: Duration = Duration::from_secs(60);
const ODD_NAMES: [&[u8]; 12] = [
    b"a b",
    b"it's \"so\"",
    b"$(rm -rf x)",
    b"-rf",
    b"*",
    b".*",
    b"..x",
    b"back\\slash",
    b"line\nend\n",
    b"caf\xe9",
    b"a -> b",
    b"; exit",
];

struct Bench {
    shell: Shell,
    folder: TempDir,
    _script: Child,
}

impl Bench {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let busybox = program("busybox");
        let bin = folder.path().join("bin");
        fs::create_dir(&bin).unwrap();
        APPLETS
            .iter()
            .for_each(|applet| symlink(&busybox, bin.join(applet)).unwrap());
        // `script` gives the shell a terminal, as Docker does.
        let mut script = Command::new(program("script"))
            .args(["-qc", "sh", "/dev/null"])
            .env_clear()
            .envs([
                ("PATH", &bin),
                ("SHELL", &bin.join("sh")),
                ("TMPDIR", &folder.path().to_owned()),
            ])
            .env("ARCANE_MCP_SCRIPT", without_comments(SCRIPT))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let incoming = FramedRead::new(script.stdout.take().unwrap(), BytesCodec::new())
            .map(|bytes| Frame::Binary(bytes.unwrap().freeze()));
        // Arcane too goes on reading a terminal while it writes to it.
        let (sender, mut frames) = tokio::sync::mpsc::unbounded_channel();
        tokio::spawn(incoming.for_each(move |frame| {
            sender.send(frame).ok();
            async {}
        }));
        let incoming = stream::poll_fn(move |context| frames.poll_recv(context));
        let send = |mut input: ChildStdin, frame: Frame| async move {
            let bytes = match frame {
                Frame::Text(text) => text.into(),
                Frame::Binary(bytes) => bytes,
                Frame::TooLarge => return Err(()),
            };
            input.write_all(&bytes).await.map(|()| input).map_err(drop)
        };
        let outgoing = sink::unfold(script.stdin.take().unwrap(), send);
        let terminal = Terminal::open(Socket::new(incoming, outgoing), &first_line(), PATIENCE)
            .await
            .unwrap();
        Self {
            shell: Shell::new(terminal, PATIENCE, PATIENCE),
            folder,
            _script: script,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    fn tree(&self, without: &[&str]) -> Tree {
        Tree {
            base: self.text("mount"),
            root: "data".to_owned(),
            without: without.iter().map(|name| format!("data/{name}")).collect(),
        }
    }

    /// Saves the tree, lets `change` at it, and restores it.
    async fn round_trip(&self, tree: &Tree, change: impl FnOnce(&Path)) {
        let (shell, archive) = (&self.shell, self.text("0.tar"));
        let open = tree.open_folders(shell).await.unwrap();
        assert!(tree.save(shell, &archive).await.unwrap());
        change(&self.path("mount/data"));
        let checked = Checked::read(shell, &archive, |_| {}).await.unwrap();
        tree.clear(shell, &[]).await.unwrap();
        shell.unpack(&archive, &tree.base, &[]).await.unwrap();
        tree.stamp(shell, &checked, &open, &self.text(""))
            .await
            .unwrap();
    }
}

fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path)
        .map(|folder| folder.join(name))
        .find(|path| path.exists())
        .unwrap()
}

/// Has odd names, modes, links and times, and other owners where the test may give them.
fn odd_tree(root: &Path) {
    let deep = root.join("long-".repeat(30)).join("inner");
    for folder in [
        &deep,
        &root.join("empty"),
        &root.join("sub/kept"),
        &root.join("a folder's name"),
    ] {
        fs::create_dir_all(folder).unwrap();
    }
    for name in ODD_NAMES {
        fs::write(root.join(OsStr::from_bytes(name)), name).unwrap();
        fs::write(
            root.join("sub").join(OsStr::from_bytes(name)),
            b"\0\r\n\xff",
        )
        .unwrap();
    }
    fs::hard_link(root.join("a b"), deep.join("twin")).unwrap();
    symlink("../../outside", root.join("out")).unwrap();
    symlink("/nowhere", root.join("dangling")).unwrap();
    for (path, mode) in [
        (root.join("-rf"), 0o4711),
        (root.join("empty"), 0o1777),
        (root.join("sub"), 0o2750),
        (deep, 0o700),
        (root.to_owned(), 0o710),
    ] {
        let _ = chown(&path, Some(70), Some(71));
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        File::open(&path)
            .unwrap()
            .set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000 + u64::from(mode)))
            .unwrap();
    }
}

/// Everything that a restore promises about each path.
fn facts(path: &Path) -> BTreeMap<PathBuf, String> {
    let meta = fs::symlink_metadata(path).unwrap();
    if meta.is_symlink() {
        return BTreeMap::from([(path.to_owned(), format!("{:?}", fs::read_link(path)))]);
    }
    let own = format!(
        "{:o} {}:{} {} {} {:?}",
        meta.mode(),
        meta.uid(),
        meta.gid(),
        meta.mtime(),
        meta.nlink(),
        fs::read(path).ok()
    );
    let children = fs::read_dir(path)
        .into_iter()
        .flatten()
        .flat_map(|child| facts(&child.unwrap().path()));
    children.chain([(path.to_owned(), own)]).collect()
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn an_odd_tree_comes_back_exactly_and_no_link_is_followed() {
    let bench = Bench::start().await;
    odd_tree(&bench.path("mount/data"));
    fs::create_dir(bench.path("outside")).unwrap();
    fs::write(bench.path("outside/file"), "not ours").unwrap();
    let before = (
        facts(&bench.path("mount/data")),
        facts(&bench.path("outside")),
    );
    let change = |root: &Path| {
        fs::remove_dir_all(root.join("sub")).unwrap();
        symlink("../../outside", root.join("sub")).unwrap();
        fs::write(root.join(".newer"), "").unwrap();
        fs::set_permissions(root, Permissions::from_mode(0o777)).unwrap();
    };
    bench.round_trip(&bench.tree(&[]), change).await;
    assert_eq!(
        (
            facts(&bench.path("mount/data")),
            facts(&bench.path("outside"))
        ),
        before
    );
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn what_a_tree_goes_without_is_neither_saved_nor_touched() {
    let (bench, kept) = (Bench::start().await, "mount/data/sub/kept");
    odd_tree(&bench.path("mount/data"));
    fs::write(bench.path(kept).join("old"), "").unwrap();
    let mut before = facts(&bench.path("mount/data"));
    let change = |root: &Path| {
        fs::rename(root.join("sub/kept/old"), root.join("sub/kept/new")).unwrap();
        fs::write(root.join("sub/newer"), "").unwrap();
    };
    bench.round_trip(&bench.tree(&["sub/kept"]), change).await;
    let mut after = facts(&bench.path("mount/data"));
    assert!(
        after.contains_key(&bench.path(kept).join("new"))
            && !after.contains_key(&bench.path(kept).join("old"))
    );
    [&mut before, &mut after]
        .into_iter()
        .for_each(|facts| facts.retain(|path, _| !path.starts_with(bench.path(kept))));
    assert_eq!(after, before);
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn a_name_that_forges_a_line_of_the_listing_changes_nothing_outside() {
    let bench = Bench::start().await;
    fs::create_dir_all(bench.path("mount/data")).unwrap();
    fs::create_dir_all(bench.path("outside/inner")).unwrap();
    symlink("../../outside", bench.path("mount/data/out")).unwrap();
    let forged = ["data/out/", "data/out/inner/", "data/../../outside/"]
        .map(|name| format!("\ndrwxrwxrwx 0/0 0 2001-01-01 00:00:00 {name}"));
    symlink(forged.concat(), bench.path("mount/data/forger")).unwrap();
    let before = facts(&bench.path("outside"));
    bench.round_trip(&bench.tree(&[]), |_| {}).await;
    assert_eq!(facts(&bench.path("outside")), before);
    let behind_link = Tree {
        root: "data/out/inner".to_owned(),
        ..bench.tree(&[])
    };
    assert!(behind_link.look(&bench.shell).await.is_err());
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn any_bytes_are_written_and_read_as_they_are_and_only_root_can_read_them() {
    let bench = Bench::start().await;
    let (path, content) = (
        bench.text("it's a $file"),
        [
            (0..=255).cycle().take(600_000).collect(),
            b"\r\n\r\r\n\n".to_vec(),
        ]
        .concat(),
    );
    assert!(
        bench
            .shell
            .write(&bench.text("no/such/folder"), &content)
            .await
            .is_err()
    );
    bench.shell.write(&path, &content).await.unwrap();
    let streamed: Vec<_> = bench
        .shell
        .stream(&path, content.len() as u64)
        .await
        .unwrap()
        .try_collect()
        .await
        .unwrap();
    assert!(streamed.concat() == content);
    assert_eq!(
        (
            fs::read(&path).unwrap(),
            bench.shell.read(&path).await.unwrap()
        ),
        (content.clone(), content)
    );
    assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn measuring_stops_soon_after_the_limit() {
    let bench = Bench::start().await;
    fs::create_dir_all(bench.path("mount/data")).unwrap();
    (0..2_000)
        .for_each(|number| fs::write(bench.path(&format!("mount/data/{number}")), "x").unwrap());
    let whole = bench
        .tree(&[])
        .measure(&bench.shell, u64::MAX)
        .await
        .unwrap();
    assert!((2_000 * 1_024..2_200 * 1_024).contains(&whole), "{whole}");
    let early = bench.tree(&[]).measure(&bench.shell, 1_000).await.unwrap();
    assert!((1_001..whole / 2).contains(&early), "{early}");
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn an_archive_that_is_cut_short_fails_its_check() {
    let bench = Bench::start().await;
    fs::create_dir_all(bench.path("mount/data")).unwrap();
    fs::write(bench.path("mount/data/file"), "x").unwrap();
    bench
        .tree(&[])
        .save(&bench.shell, &bench.text("0.tar"))
        .await
        .unwrap();
    File::options()
        .write(true)
        .open(bench.path("0.tar"))
        .unwrap()
        .set_len(700)
        .unwrap();
    assert!(
        Checked::read(&bench.shell, &bench.text("0.tar"), |_| {})
            .await
            .is_err()
    );
}

#[tokio::test]
#[ignore = "needs BusyBox"]
async fn a_compressed_piece_is_appended_unless_its_checksum_is_wrong() {
    let bench = Bench::start().await;
    let mut piece = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::none(),
    ));
    for (name, text) in [("1", "first "), ("2", "second")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(6);
        piece
            .append_data(&mut header, name, text.as_bytes())
            .unwrap();
    }
    let mut piece = piece.into_inner().unwrap().finish().unwrap();
    let append = async |piece: &[u8]| {
        fs::write(bench.path("piece.tar.gz"), piece).unwrap();
        bench
            .shell
            .inflate(&bench.text("piece.tar.gz"), &bench.text("whole"))
            .await
    };
    append(&piece).await.unwrap();
    assert_eq!(
        fs::read_to_string(bench.path("whole")).unwrap(),
        "first second"
    );
    let place = piece
        .windows(6)
        .position(|bytes| bytes == b"second")
        .unwrap();
    piece[place] = b'S';
    assert!(append(&piece).await.is_err());
}

/// A fuller BusyBox has these built into its shell, so the tests above would not miss them.
#[test]
fn the_script_uses_nothing_that_the_smallest_busybox_lacks() {
    let lacking = regex::Regex::new(r"\$\(\(|(^|[\s;(])(\[|\[\[|echo|cat|du|df|cp|ls|wc|kill|touch|chown|chmod|command)\s| -(type|exec|delete|print0|name) |--[a-z]|gzip").unwrap();
    assert_eq!(
        lacking
            .find(&without_comments(SCRIPT))
            .map(|found| found.as_str().to_owned()),
        None
    );
}
