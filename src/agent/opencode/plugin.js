// Written by `convo hook install`, and removed by `convo hook uninstall`.
// It tells convo what opencode is doing, and does nothing if convo is not there.
import { spawnSync } from "node:child_process";

export const Convo = async ({ directory }) => {
  const prompted = new Set();
  // opencode does not wait for what an event handler leaves running, so this does not return until done.
  const tell = (hook_event_name, session_id, more) => {
    try {
      spawnSync("convo", ["hook", "run", "opencode"], {
        input: JSON.stringify({ hook_event_name, session_id, cwd: directory, ...more }),
        stdio: ["pipe", "ignore", "ignore"],
        env: { ...process.env, CONVO_AGENT_PID: String(process.pid) },
        timeout: 30_000,
      });
    } catch {}
  };
  return {
    "chat.message": async ({ sessionID }, output) => {
      const typed = (output?.parts ?? []).filter((part) => part.type === "text");
      prompted.add(sessionID);
      tell("chat.message", sessionID, { prompt: typed.map((part) => part.text).join("\n\n") });
    },
    "tool.execute.before": async ({ sessionID, tool, callID }, output) =>
      tell("tool.execute.before", sessionID, {
        tool_use_id: callID,
        tool_name: tool,
        tool_input: output?.args,
      }),
    "tool.execute.after": async ({ sessionID, callID }) =>
      tell("tool.execute.after", sessionID, { tool_use_id: callID }),
    event: async ({ event }) => {
      if (event.type === "session.idle") tell("session.idle", event.properties?.sessionID);
    },
    dispose: async () => prompted.forEach((sessionID) => tell("dispose", sessionID)),
  };
};
