/**
 * Finds out how a file's name is spelt on disk. Some file systems take two spellings for the same name: most on macOS
 * and Windows ignore case, and those of macOS also ignore how an accent is encoded. That depends on the folder and not
 * on the operating system, so the folder is asked.
 *
 * Names and paths here are raw strings, with one character for each byte.
 */
import { existsSync, lstatSync, readdirSync } from "node:fs";

const bytesOf = (raw: string): Buffer => Buffer.from(raw, "latin1");

/** A key that is equal for any two spellings that some file system takes for the same name. */
export const foldFileNameCaseAndUnicode = (raw: string): string =>
	bytesOf(raw).toString().normalize("NFD").toLowerCase().toUpperCase().normalize("NFD");

/** The listings of folders, which are kept only until the current synchronous code ends, since folders change. */
const listings = new Map<string, Set<string>>();

function listFolder(folder: string): Set<string> {
	if (listings.size === 0) queueMicrotask(() => listings.clear());
	const names = new Set(readdirSync(bytesOf(`${folder}/`), "latin1"));
	listings.set(folder, names);
	return names;
}

/** Whether an existing name may also be found under another spelling. If not, the folder need not be listed. */
export function mayHaveCaseOrUnicodeVariant(folder: string, name: string): boolean {
	if (/[^\0-\x7f]/.test(name)) return true;
	const other = name === name.toUpperCase() ? name.toLowerCase() : name.toUpperCase();
	return other !== name && lstatSync(bytesOf(`${folder}/${other}`), { throwIfNoEntry: false }) !== undefined;
}

/** The name under which `folder` lists the entry that `name` leads to. That entry must exist. */
export function spellingOnDisk(folder: string, name: string): string {
	try {
		if (!mayHaveCaseOrUnicodeVariant(folder, name) || listings.get(folder)?.has(name)) return name;
		const [names, key] = [listFolder(folder), foldFileNameCaseAndUnicode(name)];
		return names.has(name) ? name : ([...names].find((listed) => foldFileNameCaseAndUnicode(listed) === key) ?? name);
	} catch {
		// A folder can be entered without being readable, and then there is no way to tell.
		return name;
	}
}

/** Respells each part of an existing absolute path that has no symlinks, as `realpath` does on macOS and Windows. */
export function pathAsSpeltOnDisk(path: string): string {
	const names = Buffer.from(path).toString("latin1").split("/").filter(Boolean);
	const spelt = bytesOf(names.reduce((folder, name) => `${folder}/${spellingOnDisk(folder, name)}`, "")).toString();
	return spelt === path || !existsSync(spelt) ? path : spelt;
}
