import type { PoolOptions } from "mysql2";
import { codeOf } from "../domain/errors.js";
import { MysqlFailure } from "./failure.js";
import { addressOf } from "./target.js";

export function explainConnectError(error: Error, options: PoolOptions): MysqlFailure {
  const code = codeOf(error);
  if (code === "POOL_ENQUEUELIMIT") return new MysqlFailure("overload", "Too many calls wait for MySQL.", code);
  return new MysqlFailure("connection", `MySQL at ${addressOf(options)} ${advice(code, options)}`, code);
}

function advice(code: string | undefined, { database }: PoolOptions): string {
  switch (code) {
    case "ER_ACCESS_DENIED_ERROR":
    case "ER_ACCESS_DENIED_NO_PASSWORD_ERROR":
    case "ER_HOST_NOT_PRIVILEGED":
      return "refused the login. Check the user and password in the MySQL URL, and whether the user requires TLS.";
    case "ER_DBACCESS_DENIED_ERROR":
      return `does not let this user into the database "${database}". Check its name, or grant access to it.`;
    case "ER_BAD_DB_ERROR":
      return `has no database "${database}". Create it, then run \`stockgate migrate\`.`;
    case "ER_CON_COUNT_ERROR":
      return "has no free connection. Raise max_connections.";
    case "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED":
      return "needs TLS for this login. Add ?ssl={} to the MySQL URL, or ?allowPublicKeyRetrieval=true on a trusted network.";
    case "ER_SECURE_TRANSPORT_REQUIRED":
      return "accepts only TLS. Add ?ssl={} to the MySQL URL, and name its certificate authority if that is a private one.";
    case "HANDSHAKE_SSL_ERROR":
    case "HANDSHAKE_NO_SSL_SUPPORT":
      return "failed the TLS handshake. Check the ssl option and the server's certificate.";
    default:
      return `cannot be reached (${code ?? "no reply"}). Check the host and port in the MySQL URL, and that it is running.`;
  }
}
