//! When a plan needs a yes, and how far that yes reaches.

use std::sync::{Arc, Mutex};

use arcane_common::{Fault, lock};

use super::*;
use crate::testing::User;
use crate::{Answer, List};

#[derive(Deserialize)]
struct Row {
    name: String,
}

type Listed = Arc<Mutex<Vec<&'static str>>>;

async fn names(cx: &Reader) -> Result<Vec<String>> {
    let rows = cx.list(List::<Row>::new("volume.list"), json!({})).await?;
    Ok(rows.into_iter().map(|row| row.name).collect())
}

/// It plans one request for each listed object.
fn deleting_each() -> Registry {
    workflow!(
        WRITE,
        |cx| {
            for name in names(cx).await? {
                add(cx, delete(cx, &name).await).await?;
            }
            Ok(())
        },
        |cx| {
            for name in names(cx).await? {
                write(cx, delete(cx, &name).await).await?;
            }
            Ok(())
        }
    )
}

/// One plain request takes all listed objects, and only its preview names them.
fn deleting_all() -> Registry {
    async fn name_them(cx: Planner, _: NoArgs) -> Result<()> {
        cx.say_names("Deleted", &names(&cx).await?);
        Ok(())
    }
    Registry::default().preview(&["project.destroy"], name_them)
}

fn listing(registry: Registry, names: &[&'static str]) -> (FakeArcane, Listed) {
    let listed = Listed::new(Mutex::new(names.to_vec()));
    let shared = Arc::clone(&listed);
    let arcane = FakeArcane::new(registry, Policy::default(), move |sent| {
        Scripted::Value(match sent.writes {
            true => json!({}),
            false => lock(&shared)
                .iter()
                .map(|name| json!({"name": name}))
                .collect(),
        })
    });
    (arcane, listed)
}

/// The list becomes `now` while the user thinks.
fn agreeing_once(listed: &Listed, now: &[&'static str]) -> User<impl Fn() -> Answer + Sync> {
    User::who(move || {
        *lock(listed) = now.to_vec();
        Answer::Yes
    })
}

#[tokio::test(start_paused = true)]
async fn a_destructive_step_makes_the_whole_call_need_a_yes() {
    let (arcane, _) = listing(deleting_each(), &["a"]);
    let failure = arcane.call(WRITE, args()).await.unwrap_err();
    assert_eq!(failure.fault(), Fault::Unconfirmed);
    assert_eq!(arcane.writes(), [""; 0]);

    let user = User::who(|| Answer::Yes);
    arcane.call_by(&user, WRITE, args()).await.unwrap();
    assert_eq!(user.questions().len(), 1);
    assert_eq!(arcane.writes(), ["volume.delete"]);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_added_as_harmless_needs_no_yes() {
    let arcane = willing(workflow!(
        WRITE,
        |cx| cx.add_harmless(delete(cx, "a").await?).await.map(drop),
        |cx| write(cx, delete(cx, "a").await).await
    ));
    let user = User::who(|| Answer::No);
    arcane.call_by(&user, WRITE, args()).await.unwrap();
    assert_eq!(user.questions(), [""; 0]);
    assert_eq!(arcane.writes(), ["volume.delete"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_on_any_answer_but_yes() {
    for (answer, fault) in [
        (Answer::No, Fault::Declined),
        (Answer::Deferred, Fault::Deferred),
        (Answer::CannotAsk, Fault::Unconfirmed),
    ] {
        let (arcane, _) = listing(deleting_each(), &["a"]);
        let ended = arcane.call_by(&User::who(|| answer), WRITE, args()).await;
        assert_eq!(ended.unwrap_err().fault(), fault);
        assert_eq!(arcane.writes(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn safe_mode_answers_with_the_plan_and_never_applies_it() {
    let registry = workflow!(
        WRITE,
        |cx| add(cx, delete(cx, "a").await).await,
        |_| panic!("The plan was applied.")
    );
    let policy = Policy {
        safe_mode: true,
        ..Policy::default()
    };
    let arcane = FakeArcane::new(registry, policy, |_| Scripted::Value(json!({})));
    for params in [args(), confirmed()] {
        let user = User::who(|| Answer::Yes);
        let plan = arcane.call_by(&user, WRITE, params).await.unwrap();
        let request = json!({"action": "volume.delete", "method": "DELETE", "path": "/api/environments/0/volumes/a"});
        assert_eq!(plan["request"], request);
        assert_eq!(user.questions(), [""; 0]);
    }
    assert_eq!(arcane.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_new_plan_with_a_request_that_was_not_agreed_to_is_refused() {
    let (arcane, listed) = listing(deleting_each(), &["a"]);
    let user = agreeing_once(&listed, &["a", "b"]);
    let failure = arcane.call_by(&user, WRITE, args()).await.unwrap_err();
    assert_eq!(failure.fault(), Fault::Refused);
    assert_eq!(arcane.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_new_plan_with_fewer_requests_goes_ahead() {
    let (arcane, listed) = listing(deleting_each(), &["a", "b"]);
    let user = agreeing_once(&listed, &["b"]);
    arcane.call_by(&user, WRITE, args()).await.unwrap();
    assert_eq!(arcane.writes(), ["volume.delete"]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_does_not_reach_an_object_that_the_question_did_not_name() {
    let (arcane, listed) = listing(deleting_all(), &["a"]);
    let user = agreeing_once(&listed, &["a", "b"]);
    let ended = arcane.call_by(&user, "project.destroy", args()).await;
    assert_eq!(ended.unwrap_err().fault(), Fault::Refused);
    assert_eq!(arcane.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_holds_when_one_of_the_named_objects_has_gone() {
    let (arcane, listed) = listing(deleting_all(), &["a", "b"]);
    let user = agreeing_once(&listed, &["b"]);
    arcane
        .call_by(&user, "project.destroy", args())
        .await
        .unwrap();
    assert_eq!(arcane.writes(), ["project.destroy"]);
}
