import { createRequire } from "node:module";

/** Loads a CommonJS library at the moment of first use, from code that cannot await. */
export const requireLibrary: <Library>(name: string) => Library = createRequire(import.meta.url);

/** Wraps a function so that it runs once, and every call gets that result. */
export function once<Args extends unknown[], Result>(make: (...args: Args) => Result): (...args: Args) => Result {
	let made: { result: Result } | undefined;
	return (...args) => {
		made ??= { result: make(...args) };
		return made.result;
	};
}

let lastLoad: Promise<unknown> = Promise.resolve();

/** Every dynamic import goes through here. pi's loader hands a half-made module to an import that overlaps another. */
export function load<Module>(importIt: () => Promise<Module>): Promise<Module> {
	const loading = lastLoad.then(importIt, importIt);
	lastLoad = loading;
	return loading;
}

/** pi's loader evaluates an extension's modules anew each time, so only the process itself can keep them. */
const PRELOADED = Symbol.for("pi-subagent-isolation.preloaded");
const ofProcess = globalThis as { [PRELOADED]?: Record<string, unknown> };

export async function preload(name: string, importIt: () => Promise<unknown>): Promise<void> {
	ofProcess[PRELOADED] = { ...ofProcess[PRELOADED], [name]: await load(importIt) };
}

export async function preloadedOr<Module>(name: string, importIt: () => Promise<Module>): Promise<Module> {
	return (ofProcess[PRELOADED]?.[name] as Module | undefined) ?? load(importIt);
}
