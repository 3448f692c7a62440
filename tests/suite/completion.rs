//! Completion offers the names of the store that the command would use.

use crate::harness::{Project, Ran};

#[test]
fn names_come_from_the_named_store_or_else_the_nearest() {
    let (project, other) = (Project::on_engine("sqlite"), Project::on_engine("sled"));
    project.sh("mkdir below; convo --on retry commit --user hi");
    other.ok("--on remote commit --user hi");
    for (store, names) in [("".into(), "retry\n"), (other.dir(), "remote\n")] {
        let mut command = project.command("-- convo checkout re");
        command.current_dir(project.path("below"));
        command.env("CONVO_COMPLETE", "fish").env("CONVO_STORE", store);
        assert_eq!(Ran::of(&mut command, b"").ok(), names);
    }
}
