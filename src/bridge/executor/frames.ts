/**
 * The wire format of an executor shell: parses the frames that it prints, and escapes the scripts that it is sent.
 * `serve.sh` describes the format. Output between frames, such as a login banner, is ignored.
 */

/** One message from an executor shell. `id` is that of the request which the message answers. */
export interface ExecutorFrame {
	kind: string;
	id: number;
	body: Buffer;
}

/**
 * The most output to buffer without seeing the end of a frame. A real frame holds one read of a pipe, which is at most
 * 1 MB.
 */
const MAX_PENDING_BYTES = 8 * 1024 * 1024;

/**
 * Returns a function that takes chunks of an executor shell's stdout, and calls `onFrame` for each complete frame. The
 * function throws if too much output arrives without a frame, which means that another program is printing.
 */
export function createFrameReader(
	frameToken: string,
	onFrame: (frame: ExecutorFrame) => void,
): (chunk: Buffer) => void {
	const [opening, closing] = [`<${frameToken}<`, `>${frameToken}>`];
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

/** Encodes a script as one line of ASCII, which the executor shell decodes with `printf %b`. */
export function escapeScriptForPrintf(script: string): string {
	if (script.includes("\0")) throw new Error("A command or a path cannot hold a NUL character.");
	return Buffer.from(script)
		.toString("latin1")
		.replace(/[^ -[\]-~]| $/g, (byte) => `\\0${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
}
