//! What a turn keeps beside its messages: state, artifacts and links to subagents.

use convo::history::{NewTurn, StateUpdate};
use convo::store::engine::Range;
use serde_json::json;

use crate::harness::Project;

#[test]
fn going_back_gives_exactly_the_state_of_that_turn() {
    let project = Project::new();
    project.write("start.json", "\u{feff}{\n  \"cart\": [],\n  \"rate\": 1.0,\n  \"big\": 9007199254740993, \"temp:x\": 1\n}");
    project.sh(r#"convo commit --state start.json; convo commit --user add --set 'cart=["tea"]' --unset rate --set temp:y=2"#);
    project.pipe(r#"{"only": true}"#, "commit --user replace --state -").ok();
    assert_eq!(project.ok("state"), "{\"only\":true}\n");
    assert_eq!(project.ok("state 2"), "{\"big\":9007199254740993,\"cart\":[\"tea\"]}\n");
    project.ok("reset 1");
    assert_eq!(project.ok("state"), "{\"big\":9007199254740993,\"cart\":[],\"rate\":1.0}\n");
    assert_eq!(
        (project.ok("state --key rate"), project.ok("state 0")),
        ("1.0\n".into(), "{}\n".into())
    );
    project.fails(1, "state --key only");
    assert!(project.pipe("[1]", "commit --state -").fails(1).contains("JSON object"));
}

#[test]
fn shared_keys_are_seen_for_good_and_never_rolled_back() {
    let project = Project::new();
    project.ok("--on shop/ana/1 commit --user hi --set app:sale=1 --set user:tier=1 --set own=1");
    project.sh("convo --on shop/ana/2 commit --user hi --set user:tier=2; convo --on shop/bo/1 commit --user hi --set app:sale=2");
    project.ok("--on bank/ana/1 commit --user hi");
    assert_eq!(project.json("state shop/ana/1"), json!({"app:sale": 1, "own": 1, "user:tier": 1}));
    assert_eq!(project.json("state shop/ana/2"), json!({"app:sale": 1, "user:tier": 2}));
    assert_eq!(
        (project.json("state shop/bo/1"), project.json("state bank/ana/1")),
        (json!({"app:sale": 2}), json!({}))
    );

    // Neither a reset, nor writing back a whole state that was read earlier, takes others' changes back.
    project.ok("--on shop/ana/2 reset 0");
    project.sh("convo state shop/ana/1 | convo --on shop/ana/1 commit --user again --state -");
    assert_eq!(project.json("state shop/ana/1"), json!({"app:sale": 2, "own": 1, "user:tier": 2}));
    assert_eq!(
        project.json("--on shop/ana/2 state --live"),
        json!({"app:sale": 2, "user:tier": 2})
    );
}

#[test]
fn a_list_reads_back_through_any_change_and_grows_in_linear_space() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(6));
    let (repo, mut list, mut versions) = (project.repo(), Vec::<String>::new(), Vec::new());
    for turn in 0..200 {
        match random.u8(..20) {
            0 => list.truncate(list.len().saturating_sub(3)),
            1 if turn > 20 => *list.iter_mut().nth_back(2).unwrap() = format!("changed at {turn}"),
            _ => list.push((0..200).map(|_| random.alphanumeric()).collect()),
        }
        let state = StateUpdate {
            whole: None,
            keys: [("chat".to_owned(), Some(json!(list).to_string()))].into(),
        };
        versions.push((
            repo.commit(&NewTurn { state, ..NewTurn::default() }).unwrap().commit,
            json!(list).to_string(),
        ));
    }
    let view = repo.view().unwrap();
    versions
        .iter()
        .for_each(|(commit, json)| assert_eq!(view.state(Some(commit)).unwrap()["chat"], *json));
    let stored: usize = repo
        .store()
        .engine()
        .rows(Range::prefix(b"f"))
        .unwrap()
        .iter()
        .map(|(_, frame)| frame.len())
        .sum();
    assert!(stored < 200 * 500, "{stored} bytes");
}

#[test]
fn artifacts_are_versioned_by_turn() {
    let project = Project::new();
    project.sh("printf one > f; convo commit --attach plan=f; printf three > f; convo commit --attach plan=f; convo commit --detach plan");
    let (repo, artifact) = (project.repo(), |view: &convo::View, turn| {
        view.artifact(view.resolve(turn)?.as_ref(), "plan")
    });
    let view = repo.view().unwrap();
    assert_eq!([artifact(&view, "1").unwrap(), artifact(&view, "2").unwrap()], ["one", "three"]);
    assert_eq!(artifact(&view, "3").unwrap_err().to_string(), "turn 3 has no artifact \"plan\"");
    assert_eq!(project.ok("diff 1 2"), "- artifact plan = 3 bytes\n+ artifact plan = 5 bytes\n");
}

#[test]
fn a_parent_keeps_its_subagent_as_it_was_at_each_turn() {
    let project = Project::with_turns(1);
    project.sh("convo --on scout commit --user 'find it'; convo --on scout commit --assistant found; convo commit --assistant asked --link scout");
    project.sh("convo --on scout commit --user 'and the price?'; convo commit --assistant 'asked again' --link scout");
    insta::assert_snapshot!(project.ok("log --graph"), @"
    @  3 889011e6 (HEAD -> main) assistant: asked again
    ├┄╮
    │ ○  3 6000a9c0 (scout) (subagent scout) user: and the price?
    ○  2 32978197 assistant: asked
    ├┄╮
    │ ○  2 3d54e912 (subagent scout) assistant: found
    │ ○  1 83d2dbe5 user: find it
    ○  1 1f0f12e3 user: question 1
    ");
    assert!(project.ok("show 2").contains("subagent scout at turn 2"));
    project.sh("convo reset 2; convo branch -d scout");
    assert_eq!(project.previews("HEAD@{link}"), ["find it", "found"]);
}

#[test]
fn live_state_is_that_of_the_named_branchs_user() {
    let project = Project::new();
    project.sh(
        "convo --on shop/ann/1 commit --set user:n=1; convo --on shop/bob/1 commit --set user:n=2",
    );
    assert_eq!(project.json("--on shop/bob/1 state shop/ann/1 --live"), json!({"user:n": 1}));
}
