import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";

/** Where Debian, Red Hat, SUSE and the rest keep the certificates that the machine's owner trusts. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** Of a file, or of each file in a folder. */
function readCertificates(path: string): string[] {
  const files = statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : [path];
  return files
    .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile())
    .map((file) => readFileSync(file, "latin1"));
}

/** The authorities to trust: those of pip's `cert` alone, or else Node's, the system's and those that variables name. */
export function trustedCertificates(cert: string | undefined, bundles: readonly string[] = SYSTEM_BUNDLES): string[] {
  if (cert) return readCertificates(cert);
  const { SSL_CERT_FILE = "", SSL_CERT_DIR = "", NODE_EXTRA_CA_CERTS = "" } = process.env;
  const paths = [SSL_CERT_FILE, ...SSL_CERT_DIR.split(":"), NODE_EXTRA_CA_CERTS, bundles.find(existsSync) ?? ""];
  return [...new Set([...rootCertificates, ...paths.filter(existsSync).flatMap(readCertificates)])];
}
