// `test` for cases about git and files. Its `box` takes the same scripts as that of `index.ts`, and starts no process
// of pi: each host and child is a session of pi's library in this process, with the real extension, tools and git.
//
//   box.model.script({ work: [bash("echo x > a")] });
//   await box.run([delegate({ worktree: true, task: "work" }), control("apply", "general-purpose-1")]);
//   expect(box.read("a")).toBe("x\n");
//
// `box.pi` is the same sandbox with real processes, and one test can use both. Use it for a kill, for a command prefix,
// and for what rests on a child's flags, variables or extensions: here, all sessions have the top host's variables.
import {
	createAgentSession,
	DefaultResourceLoader,
	getAgentDir,
	ModelRuntime,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { vi } from "vitest";
import { extension, launchInProcess } from "./in-process-product.ts";
import { test as base, delegate, expect, readersOf, until } from "./index.ts";

export * from "./index.ts";

export const test = base.extend({
	box: async ({ box: real }, use) => {
		// A spare is one more process. A case that wants a real pi to start its child warm turns this on again.
		real.env.PI_SUBAGENT_EARLY_START = "false";
		setEnvironment(real.env);
		const shared = { modelRuntime: await ModelRuntime.create(), errors: [], open: new Set() };
		const launcher = launchInProcess((...args) => openSession(shared, ...args));
		let prompts = 0;

		const box = {
			...real,
			...{ pi: real, start: undefined, begin: undefined, print: undefined },
			/** Runs a host whose model gives these replies to its end, which must be clean: no error, and no process left. */
			async run(replies, options) {
				const prompt = `in-process prompt ${++prompts}.`;
				box.model.script({ [prompt]: replies });
				const host = await openHost(shared, box, options);
				await host.turn(prompt);
				await host.quit();
				return Object.assign(host, { requests: () => box.model.of(prompt) });
			},
			delegate: async (args, options) => (await box.run([delegate(args)], options)).results()[0],
			/** A host that stays, and has a UI that the test answers for. */
			rpc: (options) => openHostWithUi(shared, box, options),
			/** Holds the clock of the timeouts still until `command` runs, and then moves it on. Call before `run`. */
			passTimeDuring(command, milliseconds) {
				vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] });
				void until(() => box.running(command).length > 0).then(() => vi.advanceTimersByTime(milliseconds));
			},
		};
		await use(box);
		// A session that a failed test leaves going must end before this machine's own variables are back.
		for (const session of shared.open) await session.abort().then(session.close);
		launcher.mockRestore();
		vi.useRealTimers();
		vi.unstubAllEnvs();
	},
});

/** Leaves nothing of this machine's set-up, as for a real pi. */
function setEnvironment(env) {
	const names = Object.keys({ ...process.env, ...env }).filter((name) => !name.startsWith("VITEST"));
	for (const name of names) vi.stubEnv(name, env[name]);
}

async function openSession({ modelRuntime, errors, open }, factory, { cwd, prompt, uiContext, onEvent, ...options }) {
	const settingsManager = SettingsManager.inMemory({ defaultProvider: "scripted", defaultModel: "main" });
	const place = { cwd, agentDir: getAgentDir(), settingsManager };
	const resourceLoader = new DefaultResourceLoader({
		...place,
		...{ noExtensions: true, noSkills: true, noPromptTemplates: true, noThemes: true, noContextFiles: true },
		extensionFactories: [factory],
		appendSystemPrompt: prompt ? [prompt] : [],
	});
	await resourceLoader.reload();
	const { session, extensionsResult } = await createAgentSession({
		...place,
		...options,
		modelRuntime,
		resourceLoader,
	});
	errors.push(...extensionsResult.errors);
	session.subscribe(onEvent);
	await session.bindExtensions({ mode: uiContext ? "rpc" : "json", uiContext, onError: (error) => errors.push(error) });
	open.add(session);
	return Object.assign(session, {
		async close() {
			if (!open.delete(session)) return;
			await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
			session.dispose();
		},
	});
}

async function openHost(shared, box, { cwd = box.project, env, args = [], leavesProcesses, uiContext, ...rest } = {}) {
	const unsupported = [...Object.keys(rest), ...args.filter((arg) => arg !== "-c")];
	if (unsupported.length > 0) throw new Error(`Only a real pi takes ${unsupported.join(", ")}. Use box.pi.`);
	// A host in this process must never keep a spare, which would be a real pi.
	setEnvironment({ ...box.env, ...env, PI_SUBAGENT_EARLY_START: "false" });
	const sessionManager = args.includes("-c") ? SessionManager.continueRecent(cwd) : SessionManager.create(cwd);
	const events = [];
	const onEvent = (event) => events.push(event);
	const session = await openSession(shared, extension, { cwd, sessionManager, uiContext, onEvent });
	return {
		say: (text) => session.prompt(text),
		turn: (text) => session.prompt(text).then(() => session.waitForIdle()),
		cost: () => session.getSessionStats().cost,
		leaf: () => sessionManager.getLeafId(),
		navigate: (id) => session.navigateTree(id),
		...readersOf(events),
		async quit() {
			await session.close();
			expect(shared.errors).toEqual([]);
			if (!leavesProcesses) expect(box.processes()).toEqual([]);
		},
	};
}

function openHostWithUi(shared, box, options) {
	const [notices, questions] = [[], []];
	const ask = (question) => new Promise((reply) => questions.push({ ...question, reply }));
	const uiContext = {
		notify: (text) => notices.push(text),
		confirm: (title, message) => ask({ title, message }),
		select: (title, choices) => ask({ title, options: choices }),
		input: (title) => ask({ title }),
	};
	let host = null;
	const opening = openHost(shared, box, { ...options, uiContext }).then((opened) => {
		host = opened;
	});
	const whenOpen = (method) => (text) => opening.then(() => host[method](text));
	let answered = 0;
	return {
		...{ say: whenOpen("say"), turn: whenOpen("turn"), quit: whenOpen("quit"), cost: whenOpen("cost") },
		...{ leaf: whenOpen("leaf"), navigate: whenOpen("navigate") },
		results: (tool) => host?.results(tool) ?? [],
		reports: () => host?.reports() ?? [],
		nextQuestion: () => until(() => questions[answered]),
		notices: () => notices,
		questions: () => questions,
		async answer(value) {
			const question = await until(() => questions[answered]);
			answered++;
			question.reply(value);
			return question;
		},
	};
}
