import { join } from "node:path";
import type { Dialect } from "../../domain/environment.ts";
import { realPath } from "../../util/paths.ts";
import type { AgentFile, Layer, Source } from "../agent.ts";
import type { Findings } from "./folder.ts";
import { directoriesHolding } from "./locations.ts";

export type SettingsFile = Pick<Layer, "path" | "scope">;

/** Those that exist and may be read, each after those that it overrules. */
export function settingsFiles(
	{ inputs, untrusted }: Findings,
	ofUser: (string | undefined)[],
	inProject: string[],
): SettingsFile[] {
	const own = ofUser.flatMap((path) => (path && inputs.mayExist(path) ? [path] : []));
	const ofProject = directoriesHolding(inputs, inProject)
		.reverse()
		.flatMap((root) => {
			const paths = inProject
				.map((name) => join(root, name))
				.filter((path) => inputs.mayExist(path) && !own.some((other) => realPath(other) === realPath(path)));
			if (paths.length === 0 || inputs.trusts(root)) return paths;
			untrusted.push(...paths);
			return [];
		});
	return [
		...own.map((path) => ({ path, scope: "user" }) as const),
		...ofProject.map((path) => ({ path, scope: "project" }) as const),
	];
}

export function entryOf(dialect: Dialect, name: string, [first]: Layer[]): AgentFile {
	const source: Source = { path: first?.path ?? "", dialect, scope: first?.scope ?? "user" };
	return { source, stem: name, size: 0, version: "", yieldsName: true, isEntry: true };
}
