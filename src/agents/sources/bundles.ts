/** What is common to packages and plugins that ship agents. */
import { basename, resolve } from "node:path";
import { z } from "zod";
import { isInside } from "../../util/paths.ts";
import type { Source } from "../agent.ts";
import { stat } from "../inputs.ts";
import { addFolder, type Findings, namedFile } from "./folder.ts";

const paths = z.union([z.string().transform((path) => [path]), z.array(z.string())], "a list of paths").optional();

export const withAgents = z.object({ agents: paths });
/** @param declared The files and folders that its manifest lists, in the place of `agents`. */
export function addShipped(
	found: Findings,
	origin: Omit<Source, "path"> & { root: string },
	declared = ["agents"],
): void {
	for (const path of new Set(
		declared.map((written) => resolve(origin.root, written.replace(/\/\*[^/]*(\/\*[^/]*)?$/, ""))),
	)) {
		if (!isInside(path, origin.root)) found.problems.push(`${origin.root} lists agents outside itself, in ${path}`);
		else if (stat(path)?.isFile())
			found.files.push(namedFile(found, { ...origin, path }, basename(path).replace(/\.\w+$/, "")));
		else addFolder(found, { ...origin, path }, true);
	}
}
