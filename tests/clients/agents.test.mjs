import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";

import { AGENTS, Project } from "./project.mjs";

const A = "PROMPT_A CALL_A RESULT_A ANSWER_A";
const NAMES = Object.keys(AGENTS);

describe("real agents", { concurrency: 2 }, () => {
  for (const [number, agent] of NAMES.entries()) {
    test(`${agent} is recorded, rewound and resumed`, async (t) => {
      const project = await Project.make(t);
      await project.install(agent);
      const branches = async () => (await project.convo("branch")).length;

      await project.prompt(agent, "PROMPT_A RUN{sed -i s/one/two/ notes.txt}");
      const [{ branch }] = await project.convo("status");
      assert.ok(branch.startsWith(`${agent}/`), branch);
      assert.equal(await project.recorded(), A);
      const { session } = await project.handOver();
      fs.writeFileSync(`${project.env.PWD}/mine.txt`, "by hand\n");
      await project.prompt(agent, "PROMPT_B RUN{rm notes.txt; touch detour.txt}", session);
      await project.prompt(agent, "PROMPT_C", session);
      const all = `${A} PROMPT_B CALL_B RESULT_B ANSWER_B PROMPT_C ANSWER_C`;
      assert.equal(await project.recorded(), all);
      const changes = (await project.convo("log", "--stat")).map(({ files }) => files.map(({ path }) => path).join());
      assert.deepEqual(changes.reverse().slice(1), ["notes.txt", "", "mine.txt", "detour.txt,notes.txt", "", "", ""]);

      await project.convo("reset", "--hard", "3");
      assert.deepEqual(["notes.txt", "detour.txt"].map((name) => project.read(name)), ["two\n", null]);
      await project.prompt(agent, "PROMPT_D RUN{echo more >> notes.txt}", (await project.handOver()).session);
      assert.equal(project.sent(), `${A} PROMPT_D CALL_D RESULT_D`);
      assert.equal(await project.recorded(), `${A} PROMPT_D CALL_D RESULT_D ANSWER_D`);
      assert.equal(project.read("notes.txt"), "two\nmore\n");
      const [status] = await project.convo("status");
      assert.deepEqual([status.branch, status.turn, status.hook_failures, status.agents], [branch, 6, [], []]);

      // The agent's own folder has nothing that the hooks missed.
      const before = await branches();
      const imported = await project.convo("import", "--agent", agent);
      assert.deepEqual(imported.map(({ added }) => added), [0, 0, 0]);
      assert.equal(await branches(), before);

      // Another agent goes on, on a terminal, and is given the prompt that has no reply.
      const next = NAMES[(number + 1) % NAMES.length];
      await project.install(next);
      await project.convo("reset", "3");
      await project.convo("commit", "--user", "PROMPT_E");
      await project.start("convo", "resume", "--agent", next);
      await project.until(async () => (await project.recorded()).endsWith("ANSWER_E"));
      assert.equal(project.sent(), `${A} PROMPT_E`);
      assert.equal(await project.recorded(), `${A} PROMPT_E ANSWER_E`);
      assert.equal((await project.convo("status"))[0].branch, branch);
    });
  }
});
