//! `--help` and the manual pages.

use crate::harness::Project;

/// Checks each command that the help of `parent` lists, and returns how many there are in all.
fn check_commands(project: &Project, parent: &str, help: &str) -> usize {
    let Some((_, list)) = help.split_once("\nCommands:\n") else { return 0 };
    let rows = list.lines().take_while(|line| !line.is_empty());
    let rows = rows.filter_map(|line| line[2..].split_once(' '));
    let check = |(name, listed): (&str, &str)| {
        let command = format!("{parent} {name}");
        let help = project.ok(&format!("{command} --help"));
        let description = help.lines().next().unwrap();
        let start: String = description.chars().take(40).collect();
        assert!(!start.is_empty() && listed.trim().starts_with(&start), "{command}: {description}");
        let title = format!("convo{}", command.replace(' ', "-"));
        let page = project.read(format!("man/{title}.1"));
        let page = page.replace("\\-", "-").replace("\\*(Aq", "'");
        assert!(page.contains(&format!("{title} - {start}")), "{page}");
        1 + check_commands(project, &command, &help)
    };
    rows.filter(|(name, _)| !["", "help"].contains(name)).map(check).sum()
}

#[test]
fn every_command_describes_itself_as_the_list_does() {
    let project = Project::empty();
    project.ok("man man");
    let commands = check_commands(&project, "", &project.ok("--help"));
    assert_eq!(commands + 1, project.path("man").read_dir().unwrap().count());
}

#[test]
fn manual_pages_have_the_usage_and_tables_of_the_help() {
    let project = Project::empty();
    project.ok("man .");
    assert!(project.read("convo-rebase.1").contains("convo rebase\\fR [OPTIONS] <UPSTREAM>"));
    assert!(project.read("convo.1").contains(".SH \"NAMING A TURN\"\n.TP\n"));
    let help = project.ok("completions --help");
    assert!(help.contains("compinit") && help.contains("fish | source"));
}
