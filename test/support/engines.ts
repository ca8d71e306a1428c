// A real sshd on loopback and a real one-node Slurm, for the tests and the benchmark. Each lives in a folder of its own.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { until } from "./sandbox.ts";

const PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
const works = (command) =>
	spawnSync("sh", ["-c", command], { env: { PATH: `${process.env.PATH}:${PATH}` } }).status === 0;
const has = (...programs) => works(programs.map((name) => `command -v ${name}`).join(" && "));

/** `.ci/run` sets the variable, so that no test of an engine is skipped there. */
function available(name, isThere) {
	if (!isThere && process.env.REQUIRE_ENGINES) throw new Error(`${name} cannot run here, and REQUIRE_ENGINES is set.`);
	return isThere;
}
export const hasTmux = () => available("tmux", has("tmux"));
export const hasRipgrep = () => available("ripgrep", has("rg"));
export const hasBubblewrap = () =>
	available("bubblewrap", has("socat", "rg") && works("bwrap --unshare-all --ro-bind / / true"));
export const hasBusyBox = () => available("BusyBox", has("busybox"));
export const hasFuse = () =>
	available("FUSE", has("fusermount") && works("test -w /dev/fuse && /usr/bin/python3 -c 'import fusepy'"));
export const hasSshd = () => available("sshd", has("ssh", "ssh-keygen") && existsSync("/usr/sbin/sshd"));
export const hasSlurm = () =>
	available("Slurm", has("slurmctld", "slurmd", "srun", "munged", "ip", "nsenter") && works("unshare --net true"));

function engineFolder() {
	const folder = mkdtempSync(join(tmpdir(), "pi-engine-"));
	const daemons = [];
	mkdirSync(join(folder, "tmp"));
	return {
		folder,
		/** Where the far side keeps its copies. */
		temporary: join(folder, "tmp"),
		start(command, ...args) {
			daemons.unshift(spawn(command, args, { env: { PATH, SLURM_CONF: join(folder, "slurm.conf") }, stdio: "ignore" }));
			return daemons[0];
		},
		async stop() {
			for (const daemon of daemons) if (daemon.kill()) await once(daemon, "exit");
			rmSync(folder, { recursive: true, force: true });
		},
	};
}

/** Mounts a folder that folds case and Unicode form, as macOS does. */
export async function mountFoldingFolder() {
	const engine = engineFolder();
	const path = join(engine.folder, "mount");
	mkdirSync(path);
	engine.start("/usr/bin/python3", join(import.meta.dirname, "folding-folder.py"), engine.temporary, path);
	writeFileSync(join(engine.temporary, "mounted"), "");
	await until(() => existsSync(join(path, "MOUNTED")));
	return { path, stop: engine.stop };
}

export async function startSshd() {
	const engine = engineFolder();
	const at = (name) => join(engine.folder, name);
	const probe = createServer();
	await once(probe.listen(0, "127.0.0.1"), "listening");
	const { port } = probe.address();
	await new Promise((done) => probe.close(done));
	for (const key of ["host", "user"]) execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", at(key)]);
	if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
	mkdirSync(at("home"));
	const server = [
		`ListenAddress 127.0.0.1:${port}\nHostKey ${at("host")}\nAuthorizedKeysFile ${at("user.pub")}\nPidFile none`,
		`StrictModes no\nUsePAM ${process.getuid() === 0 ? "yes" : "no"}\nAcceptEnv *\nMaxStartups 100\nMaxSessions 100`,
		`SetEnv TMPDIR=${engine.temporary} HOME=${at("home")}`,
	];
	const client = [
		`Host box\nHostName 127.0.0.1\nPort ${port}\nIdentityFile ${at("user")}\nIdentitiesOnly yes\nBatchMode yes\nSendEnv *_KEY`,
		"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR",
	];
	writeFileSync(at("sshd_config"), server.join("\n"));
	writeFileSync(at("ssh_config"), client.join("\n"));
	engine.start("/usr/sbin/sshd", "-D", "-f", at("sshd_config"));
	const prefix = ["ssh", "-F", at("ssh_config"), "box"];
	await until(() => works(`${prefix.join(" ")} true`));
	return { ...engine, prefix };
}

/** An `squeue` that fails prints no job either, which must not pass for an empty queue. */
export function jobStates({ status, stdout, stderr, error }) {
	if (status !== 0) throw new Error(`Cannot look at Slurm's jobs: ${error?.message ?? stderr}`);
	return stdout.split("\n").filter(Boolean);
}

/** In a network namespace of its own, so that its ports are free and reach nobody. */
export async function startSlurm(cpus) {
	const engine = engineFolder();
	const at = (name) => join(engine.folder, name);
	const node = hostname().split(".")[0];
	chmodSync(engine.folder, 0o755);
	writeFileSync(at("munge.key"), crypto.getRandomValues(new Uint8Array(128)), { mode: 0o600 });
	writeFileSync(at("cgroup.conf"), "CgroupPlugin=cgroup/v1\n");
	const settings = `ClusterName=test SlurmctldHost=${node}(127.0.0.1) SlurmUser=root AuthInfo=socket=${at("munge")}
		CommunicationParameters=NoCtldInAddrAny,NoInAddrAny ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none
		SlurmdParameters=config_overrides SelectType=select/cons_tres SelectTypeParameters=CR_CPU ReturnToService=2
		StateSaveLocation=${at("state")} SlurmdSpoolDir=${at("spool")} SlurmctldPidFile=${at("c.pid")} SlurmdPidFile=${at("d.pid")}
		SlurmctldLogFile=${at("c.log")} SlurmdLogFile=${at("d.log")} MailProg=/bin/true SchedulerParameters=sched_min_interval=0`;
	const nodes = [
		`NodeName=${node} NodeAddr=127.0.0.1 CPUs=${cpus}`,
		"PartitionName=all Nodes=ALL Default=YES State=UP",
	];
	writeFileSync(at("slurm.conf"), [...settings.split(/\s+/), ...nodes, ""].join("\n"));
	for (const name of ["state", "spool"]) mkdirSync(at(name));

	const munged = `munged -F -f -S ${at("munge")} --key-file ${at("munge.key")} --pid-file ${at("m.pid")} --seed-file ${at("m.seed")}`;
	const { pid } = engine.start(
		"unshare",
		"--net",
		"sh",
		"-c",
		`ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec ${munged}`,
	);
	await until(() => existsSync(at("munge")));
	const inside = ["nsenter", `--net=/proc/${pid}/ns/net`, "env", `SLURM_CONF=${at("slurm.conf")}`];
	const ask = (...command) => spawnSync(inside[0], [...inside.slice(1), ...command], { encoding: "utf8" });
	engine.start(...inside, "slurmctld", "-D");
	engine.start(...inside, "slurmd", "-D");
	await until(() => ask("sinfo", "-h", "-o", "%t").stdout.trim() === "idle");
	return {
		...engine,
		prefix: [...inside, "srun", "-n1", "--export=NONE", "/usr/bin/env", `TMPDIR=${engine.temporary}`],
		/** The states of its jobs, such as R and PD. */
		jobs: () => jobStates(ask("squeue", "-h", "-o", "%t")),
	};
}
