// A project with a home of its own, in which each agent is set up to talk to the mock model.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { startModel } from "./model.mjs";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "start this with tests/clients/run");

const PATIENCE = 60_000;

// How to send each agent one prompt with no terminal, in a new session or in `session`.
export const AGENTS = {
  "claude-code": (prompt, session) => [
    ...["claude", "-p", prompt, "--allowedTools", "Bash"],
    ...(session ? ["--resume", session] : []),
  ],
  codex: (prompt, session) => [
    ...["codex", "exec", "-s", "workspace-write"],
    ...(session ? ["resume", session, prompt] : [prompt]),
  ],
  "gemini-cli": (prompt, session) => ["gemini", "--yolo", "-p", prompt, ...(session ? ["--resume", session] : [])],
  opencode: (prompt, session) => ["opencode", "run", ...(session ? ["-s", session] : []), prompt],
};

const on = (...names) => Object.fromEntries(names.map((name) => [name, "1"]));

function environment(root, url) {
  return {
    PATH: `${path.dirname(process.env.CONVO_BIN)}:${process.env.PATH}`,
    HOME: `${root}/home`,
    TMPDIR: `${root}/tmp`,
    PWD: `${root}/project`,
    LANG: "C.UTF-8",
    SHELL: "/bin/bash",
    ANTHROPIC_API_KEY: "dummy",
    ANTHROPIC_BASE_URL: url,
    GEMINI_API_KEY: "dummy",
    GOOGLE_GEMINI_BASE_URL: url,
    GEMINI_CLI_TRUST_WORKSPACE: "true",
    MOCK_KEY: "dummy",
    npm_config_offline: "true",
    ...on("DO_NOT_TRACK", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"),
    ...on("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    ...on(...["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE"].map((name) => `OPENCODE_DISABLE_${name}`)),
  };
}

function settings(root, url) {
  return {
    "home/.claude.json": JSON.stringify({
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: ["dummy"] },
      projects: { [`${root}/project`]: { hasTrustDialogAccepted: true } },
    }),
    "home/.codex/config.toml": `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
`,
    "home/.gemini/settings.json": JSON.stringify({
      model: { name: "gemini-2.5-flash" },
      security: { auth: { selectedType: "gemini-api-key" } },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
    }),
    "home/.config/opencode/opencode.json": JSON.stringify({
      autoupdate: false,
      share: "disabled",
      model: "mock/m",
      enabled_providers: ["mock"],
      permission: { bash: "allow" },
      provider: {
        mock: {
          npm: "@ai-sdk/openai-compatible",
          options: { baseURL: `${url}/v1`, apiKey: "dummy" },
          models: { m: { name: "m" } },
        },
      },
    }),
    "tmp/.keep": "",
    "project/notes.txt": "one\n",
  };
}

export class Project {
  static async make(test) {
    const project = new Project();
    project.root = fs.realpathSync(fs.mkdtempSync(`${tmpdir()}/`));
    project.model = await startModel();
    project.env = environment(project.root, project.model.url);
    test.after(async () => {
      await project.quit();
      project.model.close();
      if (!test.passed) test.diagnostic(`its files are in ${project.root}`);
    });
    for (const [name, text] of Object.entries(settings(project.root, project.model.url))) {
      fs.mkdirSync(path.dirname(`${project.root}/${name}`), { recursive: true });
      fs.writeFileSync(`${project.root}/${name}`, text);
    }
    await project.run("git", "init", "-q");
    await project.run("convo", "init");
    return project;
  }

  // The output of a program that must succeed.
  run(program, ...args) {
    const options = { cwd: this.env.PWD, env: this.env, timeout: PATIENCE };
    return new Promise((resolve, reject) => {
      const done = (error, stdout, stderr) => (error ? reject(new Error(`${error}\n${stdout}${stderr}`)) : resolve(stdout));
      execFile(program, args, options, done).stdin.end();
    });
  }

  // The JSON Lines of a convo command.
  async convo(...args) {
    const lines = (await this.run("convo", "--json", ...args)).split("\n");
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  read(name) {
    const file = `${this.env.PWD}/${name}`;
    return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : null;
  }

  prompt(agent, prompt, session) {
    return this.run(...AGENTS[agent](prompt, session));
  }

  // Writes a session, and runs all that comes before starting the agent on it.
  async handOver(...args) {
    const [handover] = await this.convo("resume", "--print", ...args);
    for (const command of handover.commands.slice(0, -1)) await this.run(...command);
    return handover;
  }

  async install(agent) {
    const [{ state }] = await this.convo("hook", "install", agent);
    if (agent !== "codex") return assert.equal(state, "installed");
    assert.equal(state, "untrusted");
    await this.start("codex");
    await this.until(async () => {
      const screen = await this.screen();
      const choice = screen.match(/(\d)\. Trust all/) ?? screen.match(/(\d)\. (Yes, continue|Trust and continue)/);
      if (choice) await this.tmux("send-keys", choice[1], "Enter");
      return (await this.convo("hook", "status", agent))[0].state === "installed";
    });
    await this.quit();
  }

  tmux(...args) {
    return this.run("tmux", "-S", `${this.root}/tmux`, "-f", "/dev/null", ...args);
  }

  // Runs a command on a terminal, whose screen stays when it ends.
  async start(...command) {
    const shell = ["sh", "-c", '"$@"; sleep 100', "-", ...command];
    await this.tmux("new-session", "-d", "-x", "120", "-y", "50", ...shell);
    this.hasTerminal = true;
  }

  screen() {
    return this.tmux("capture-pane", "-p");
  }

  async quit() {
    if (this.hasTerminal) await this.tmux("kill-session");
    this.hasTerminal = false;
  }

  async until(holds) {
    const deadline = Date.now() + PATIENCE;
    while (!(await holds())) {
      if (Date.now() > deadline) assert.fail(`gave up waiting:\n${this.hasTerminal ? await this.screen() : ""}`);
      await sleep(500);
    }
  }

  // The markers in the last history that the model was sent.
  sent() {
    return markers(this.model.requests.at(-1) ?? "");
  }

  // The markers of the current branch.
  async recorded() {
    return markers(await this.run("convo", "export", "--format", "openai"));
  }
}

function markers(text) {
  return (text.match(/(PROMPT|CALL|RESULT|ANSWER)_[A-Z]/g) ?? []).join(" ");
}
