// pi's real terminal UI, in a tmux server of the sandbox's own.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { PI, until } from "./sandbox.ts";

/** Each look at the screen starts a process, which takes the processor from the pi that is being waited for. */
const LOOK_EVERY_MS = 60;

export async function startTerminal(box, { args = [], columns = 100, rows = 30, env = {}, first } = {}) {
	const config = box.write(
		join(box.root, "tmux.conf"),
		"set -g status off\nset -g escape-time 0\nset -g extended-keys on\nset -g default-terminal tmux-256color\n",
	);
	const socket = join(box.root, `tmux-${performance.now()}`);
	const tmux = (...words) =>
		execFileSync("tmux", ["-u", "-S", socket, "-f", config, ...words], {
			cwd: box.project,
			env: { ...box.env, ...env },
			encoding: "utf8",
		});
	tmux("new-session", "-d", "-x", String(columns), "-y", String(rows), process.execPath, PI, ...args);

	const terminal = {
		tmux,
		screen: (...flags) => tmux("capture-pane", "-p", ...flags),
		press: (...keys) => tmux("send-keys", ...keys),
		type: (text) => tmux("send-keys", "-l", text),
		/** Resolves with the screen once it shows the text. */
		see: (text) =>
			until(
				() => terminal.screen().match(typeof text === "string" ? text.replace(/[^\w ]/g, "\\$&") : text)?.input,
				() => `${text} on\n${terminal.screen()}`,
				LOOK_EVERY_MS,
			),
		lose: (text) =>
			until(
				() => !terminal.screen().includes(text),
				() => `${text} gone from\n${terminal.screen()}`,
				LOOK_EVERY_MS,
			),
		async enter(text) {
			// The space closes pi's list of completions, which would take the Enter.
			terminal.type(`${text} `);
			await terminal.see(text);
			terminal.press("Enter");
		},
		async quit() {
			await terminal.enter("/quit");
			await until(
				() => box.processes().length === 0,
				() => JSON.stringify(box.processes()),
			);
		},
	};
	if (first) return terminal.see(first).then(() => terminal);
	// The footer appears before pi takes input, and this key's answer only after.
	await terminal.see(/main •/);
	await terminal.enter("/name ready");
	await terminal.see("Session name set");
	return terminal;
}
