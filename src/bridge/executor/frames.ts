/** What the far end says. `serve.sh` has the format. Anything between frames, such as a login banner, is passed over. */

export interface Frame {
	kind: string;
	id: number;
	body: Buffer;
}

/** A frame has one read of a pipe, which is 1 MB at the most. */
const MAX_PENDING_BYTES = 8 * 1024 * 1024;

/** Returns a function to feed with chunks. That throws if the far end is not the executor. */
export function frameReader(word: string, onFrame: (frame: Frame) => void): (chunk: Buffer) => void {
	const [opening, closing] = [`<${word}<`, `>${word}>`];
	let pending: Buffer = Buffer.alloc(0);
	return (chunk) => {
		pending = Buffer.concat([pending, chunk]);
		for (let end = pending.indexOf(closing); end !== -1; end = pending.indexOf(closing)) {
			const start = pending.indexOf(opening) + opening.length;
			const bodyStart = pending.indexOf("\n", start) + 1;
			const [kind = "", id] = pending.toString("latin1", start, bodyStart - 1).split(" ");
			const body = pending.subarray(bodyStart, end);
			pending = pending.subarray(end + closing.length);
			onFrame({ kind, id: Number(id), body });
		}
		if (pending.length > MAX_PENDING_BYTES) throw new Error("it sent output that is not the executor's");
	};
}

/** One line of ASCII, from which `printf %b` makes the script again. */
export function escapeScript(script: string): string {
	if (script.includes("\0")) throw new Error("A command or a path cannot hold a NUL character.");
	return Buffer.from(script)
		.toString("latin1")
		.replace(/[^ -[\]-~]| $/g, (byte) => `\\0${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
}
