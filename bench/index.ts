// npm run bench [-- --rounds N] [-- --only compare|scale]
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { compare } from "./compare.ts";
import { installPeers } from "./peers.ts";
import { scale } from "./scale.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "15" }, only: { type: "string" } } });
if (!/^[1-9]\d*$/.test(values.rounds))
	throw new Error(`--rounds must be a whole number above 0, but it is "${values.rounds}".`);

console.log(
	`${availableParallelism()} cores of ${cpus()[0].model}, ${process.platform}, Node ${process.version}. The model is scripted.\n`,
);
if (values.only !== "scale") {
	installPeers();
	console.log(`${await compare(Number(values.rounds))}\n`);
}
if (values.only !== "compare") console.log(await scale());
