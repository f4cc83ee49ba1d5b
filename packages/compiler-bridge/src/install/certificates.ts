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

/** Of a file, or of each file in a folder that can be read: a system's folder may hold some for root alone. */
function readCertificates(path: string): string[] {
  const read = (file: string): string[] => (statSync(file).isFile() ? [readFileSync(file, "latin1")] : []);
  if (!statSync(path).isDirectory()) return read(path);
  return readdirSync(path).flatMap((name) => {
    try {
      return read(join(path, name));
    } catch {
      return [];
    }
  });
}

/** The authorities to trust: those of pip's `cert` alone, or else Node's, the system's and those that variables name. */
export function trustedCertificates(cert: string | undefined, bundles: readonly string[] = SYSTEM_BUNDLES): string[] {
  if (cert) return readCertificates(cert);
  const { SSL_CERT_FILE = "", SSL_CERT_DIR = "", NODE_EXTRA_CA_CERTS = "" } = process.env;
  const paths = [SSL_CERT_FILE, ...SSL_CERT_DIR.split(":"), NODE_EXTRA_CA_CERTS, bundles.find(existsSync) ?? ""];
  return [...new Set([...rootCertificates, ...paths.filter(existsSync).flatMap(readCertificates)])];
}
