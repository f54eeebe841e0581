import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** A new authority, and a certificate from it for `hosts` that servers and clients can both show. */
export function makeCertificates(folder, name = "test", hosts = "DNS:localhost,IP:127.0.0.1") {
  const [ca, caKey, cert, key] = ["ca", "ca-key", "cert", "key"].map((part) => join(folder, `${name}-${part}.pem`));
  const request = (subject, certFile, keyFile, ...more) =>
    execFileSync(
      "openssl",
      [
        "req",
        "-x509",
        "-days",
        "2",
        "-nodes",
        "-newkey",
        "rsa:2048",
        "-subj",
        `/CN=${subject}`,
        "-out",
        certFile,
        "-keyout",
        keyFile,
        ...more,
      ],
      { stdio: "pipe" },
    );
  request(`${name} authority`, ca, caKey);
  const extensions = [`subjectAltName=${hosts}`, "basicConstraints=CA:FALSE"];
  request("localhost", cert, key, "-CA", ca, "-CAkey", caKey, ...extensions.flatMap((each) => ["-addext", each]));
  const read = (path) => readFileSync(path, "utf8");
  return {
    pem: { ca: read(ca), cert: read(cert), key: read(key) },
    envFor: (prefix) => ({ [`${prefix}_TLS_CA`]: ca, [`${prefix}_TLS_CERT`]: cert, [`${prefix}_TLS_KEY`]: key }),
    mysqldOptions: [`--ssl-ca=${ca}`, `--ssl-cert=${cert}`, `--ssl-key=${key}`, "--require-secure-transport=ON"],
    redisLines: [`tls-ca-cert-file "${ca}"`, `tls-cert-file "${cert}"`, `tls-key-file "${key}"`, "tls-replication yes"],
  };
}
