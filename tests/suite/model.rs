//! Random runs of the verbs, beside a model in which a conversation is a list of texts.

use std::collections::BTreeMap;

use crate::harness::Project;

#[derive(Clone, Default)]
struct Branch {
    turns: Vec<Vec<String>>,
    queue: Vec<String>,
}

/// Changes the model as one random command should, and returns the command.
fn step(
    random: &mut fastrand::Rng,
    own: &mut Branch,
    other: (&str, &Branch),
    text: String,
) -> Option<String> {
    let length = own.turns.len();
    let turn = (length > 0).then(|| random.usize(1..=length));
    Some(match random.u8(..12) {
        0 => {
            own.queue.push(text.clone());
            format!("add --user {text}")
        }
        1 => {
            own.turns.truncate(turn.filter(|&turn| turn < length)?);
            format!("reset {}", turn?)
        }
        2 => {
            let later = own.turns.split_off(turn.filter(|&turn| turn < length)?);
            own.queue.splice(..0, later.concat());
            format!("reset --soft {}", turn?)
        }
        3 => {
            own.turns.remove(turn? - 1);
            format!("drop {}", turn?)
        }
        4 => {
            let first = turn.filter(|&turn| turn < length)?;
            let second = own.turns.remove(first);
            own.turns[first - 1].extend(second);
            format!("squash {}..{}", first - 1, first + 1)
        }
        5 => {
            own.turns[turn? - 1][0].clone_from(&text);
            format!("edit {} --message 1 --text {text}", turn?)
        }
        6 => {
            own.turns.push(other.1.turns.last()?.clone());
            format!("cherry-pick {}", other.0)
        }
        7 => {
            own.turns.last_mut()?.extend(own.queue.drain(..).chain([text.clone()]));
            format!("commit --amend --user {text}")
        }
        _ => {
            own.turns.push(own.queue.drain(..).chain([text.clone()]).collect());
            format!("commit --user {text}")
        }
    })
}

fn check(project: &Project, name: &str, expected: &Branch, after: &str) {
    let repo = project.repo().on(name);
    let text = |record: &convo::object::Record| convo::format::view(record)[0].plain_text();
    let turns: Vec<Vec<_>> = crate::store::conversation(&repo)
        .iter()
        .map(|turn| turn.iter().map(text).collect())
        .collect();
    let view = repo.view().unwrap();
    let queue: Vec<_> =
        view.queue(view.line()).unwrap().records(view.store()).unwrap().iter().map(text).collect();
    assert_eq!((&turns, &queue), (&expected.turns, &expected.queue), "{name} after {after}");
}

#[test]
fn the_verbs_do_what_a_list_would() {
    for seed in 0..3 {
        let (project, mut random) = (Project::with_turns(1), fastrand::Rng::with_seed(seed));
        project.ok("branch side");
        let start = Branch { turns: vec![vec!["question 1".to_owned()]], queue: Vec::new() };
        let mut model = BTreeMap::from([("main", start.clone()), ("side", start)]);
        for number in 0..60 {
            let (name, other) = if random.bool() { ("main", "side") } else { ("side", "main") };
            let mut own = model[name].clone();
            let Some(command) =
                step(&mut random, &mut own, (other, &model[other]), format!("text{number}"))
            else {
                continue;
            };
            project.ok(&format!("--on {name} {command}"));
            check(&project, name, &own, &command);
            match random.u8(..12) {
                0 | 1 => drop(project.ok(&format!("--on {name} undo"))),
                choice => {
                    let upkeep =
                        ["convo gc", "convo gc --expire now --yes", "convo undo; convo redo"]
                            .get(usize::from(choice - 2));
                    upkeep
                        .map(|script| project.sh(&format!("export CONVO_BRANCH={name}; {script}")));
                    model.insert(name, own);
                }
            }
            model.iter().for_each(|(name, branch)| check(&project, name, branch, &command));
        }
        project.ok("fsck");
    }
}
