/** What is common to packages and plugins that ship agents. */
import { basename, resolve } from "node:path";
import { z } from "zod";
import { isInside } from "../../util/paths.ts";
import { matchesWildcard } from "../../util/text.ts";
import type { AgentFile, Source } from "../agent.ts";
import { addFolder, type Findings, namedFile } from "./folder.ts";
import { stat } from "./inputs.ts";

const paths = z.union([z.string().transform((path) => [path]), z.array(z.string())], "a list of paths").optional();

export const withAgents = z.object({ agents: paths });
/** @param declared The files and folders that its manifest lists, in the place of `agents`. `!` leaves one out. */
export function addShipped(
	found: Findings,
	origin: Omit<Source, "path"> & { root: string },
	declared?: string[],
): void {
	const { root } = origin;
	// A folder is read whole, so wildcards at the end of a path add nothing.
	const locate = (written: string): string => resolve(root, written.replace(/(\/\*[^/]*)+$/, ""));
	const [listed, excluded] = [/^[^!]/, /^!/].map((kind) =>
		(declared ?? ["agents"]).filter((written) => kind.test(written)),
	);
	const start = found.files.length;
	for (const path of new Set(listed?.map(locate))) {
		if (!isInside(path, root)) found.problems.push(`${root} lists agents outside itself, in ${path}`);
		else if (declared && !found.inputs.mayExist(path))
			found.problems.push(`${root} lists agents in ${path}, which is missing`);
		else if (stat(path)?.isFile())
			found.files.push(namedFile(found, { ...origin, path }, basename(path).replace(/\.\w+$/, "")));
		else addFolder(found, { ...origin, path }, true);
	}
	const isExcluded = ({ source }: AgentFile): boolean =>
		excluded?.some((written) =>
			[written, `${written}/*`].some((one) => matchesWildcard(resolve(root, one.slice(1)), source.path)),
		) ?? false;
	found.files.push(...found.files.splice(start).filter((file) => !isExcluded(file)));
}
