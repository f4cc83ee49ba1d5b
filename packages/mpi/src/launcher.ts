// What the environment says about the launcher that started this process.
import { invalidArgument } from "@rt/base/kit";

const OPEN_MPI = ["libmpi.so.40"];
const MPICH = ["libmpich.so.12", "libmpi.so.12"];
const LOCAL_RANK_VARIABLES = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"];
const MAX_SECONDS = 1e9;

/** The MPI libraries that fit the launcher, or undefined where this process runs alone. */
export function librariesForLauncher(): string[] | undefined {
  const { OMPI_COMM_WORLD_SIZE, PMI_SIZE, PMIX_RANK, RT_MPI_LIBRARY } = process.env;
  const size = OMPI_COMM_WORLD_SIZE ?? PMI_SIZE;
  if (size === "1" || (size ?? PMIX_RANK) === undefined) return undefined;
  if (RT_MPI_LIBRARY) return [RT_MPI_LIBRARY];
  if (OMPI_COMM_WORLD_SIZE) return [...OPEN_MPI, "libmpi.so"];
  return [...(PMI_SIZE ? MPICH : [...OPEN_MPI, ...MPICH]), "libmpi.so"];
}

/** How many ranks the launcher says there are, where it says so. */
export function launchedCount(): number | undefined {
  const size = process.env.OMPI_COMM_WORLD_SIZE ?? process.env.PMI_SIZE;
  return size === undefined ? undefined : Number(size);
}

/** This process's place among the job's ranks on this machine, where a launcher started it. It does not start MPI. */
export function launchedRank(): number | undefined {
  const text = LOCAL_RANK_VARIABLES.map((name) => process.env[name]).find((value) => /^\d+$/.test(value ?? ""));
  return text === undefined ? undefined : Number(text);
}

export function secondsSetting(name: string, otherwise: number): number {
  const text = process.env[name];
  if (!text) return otherwise;
  if (Number(text) >= 0) return Math.min(Number(text), MAX_SECONDS);
  throw invalidArgument(name, "a number of seconds, or 0 for no limit", text);
}
