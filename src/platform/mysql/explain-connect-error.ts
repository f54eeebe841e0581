import type { PoolOptions } from "mysql2";
import { codeOf } from "../../ledger/errors.js";
import { StoreFailure } from "../../ledger/failure.js";
import { addressOf } from "./target.js";

export function explainConnectError(error: Error, options: PoolOptions): StoreFailure {
  const code = codeOf(error);
  if (code === "POOL_ENQUEUELIMIT") return new StoreFailure("overload", "Too many calls wait for MySQL.", code);
  return new StoreFailure("connection", `MySQL at ${addressOf(options)} ${advice(error, options)}`, code);
}

/** By the name of the limit, which MySQL quotes in its error. */
const ACCOUNT_LIMITS: Record<string, string> = {
  max_user_connections: "has as many connections as it may. Raise its MAX_USER_CONNECTIONS",
  max_connections_per_hour: "has connected as often as it may in an hour. Raise its MAX_CONNECTIONS_PER_HOUR",
  max_questions: "has sent as many statements as it may in an hour. Raise its MAX_QUERIES_PER_HOUR",
  max_updates: "has written as often as it may in an hour. Raise its MAX_UPDATES_PER_HOUR",
};

function advice(error: Error & { errno?: number }, { database }: PoolOptions): string {
  const code = codeOf(error);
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
    case "ER_TOO_MANY_USER_CONNECTIONS":
      return "allows one user no more connections. Raise max_user_connections.";
    case "ER_USER_LIMIT_REACHED": {
      const limit = ACCOUNT_LIMITS[/'(max_\w+)' resource/.exec(error.message)?.[1] ?? ""];
      return `refused the user, who ${limit ?? "has reached a limit of the account. Raise it"} with ALTER USER.`;
    }
    case "ER_ACCOUNT_HAS_BEEN_LOCKED":
      return "has locked this account. Unlock it with ALTER USER … ACCOUNT UNLOCK.";
    case "ER_USER_ACCESS_DENIED_FOR_USER_ACCOUNT_BLOCKED_BY_PASSWORD_LOCK":
      return "has locked this account after failed logins. Check the password, then run ALTER USER … ACCOUNT UNLOCK.";
    case "ER_MUST_CHANGE_PASSWORD":
    case "ER_MUST_CHANGE_PASSWORD_LOGIN":
      return "says that the user's password has expired. Set a new one with ALTER USER.";
    case "ER_HOST_IS_BLOCKED":
      return "has blocked this machine after many broken connections. Run TRUNCATE performance_schema.host_cache.";
    case "ER_SERVER_OFFLINE_MODE":
      return "is in offline mode, and lets only administrators in. Turn offline_mode off.";
    case "ER_PLUGIN_IS_NOT_LOADED":
    case "ER_NOT_SUPPORTED_AUTH_MODE":
      return "cannot use this account's authentication plugin. Change it to caching_sha2_password with ALTER USER.";
    case "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED":
      return "needs TLS for this login. Add ?ssl=true to the MySQL URL, or ?allowPublicKeyRetrieval=true on a trusted network.";
    case "ER_SECURE_TRANSPORT_REQUIRED":
      return "accepts only TLS. Add ?ssl=true to the MySQL URL, and name its certificate authority if that is a private one.";
    case "HANDSHAKE_SSL_ERROR":
      if (error.message.includes("does not match certificate")) {
        return "failed the TLS handshake, since its certificate is for another host. Connect by a name or address that the certificate has, or name a private authority in MYSQL_TLS_CA or ssl.ca.";
      }
      return "failed the TLS handshake. Check its certificate, and name a private authority in MYSQL_TLS_CA or ssl.ca.";
    case "HANDSHAKE_NO_SSL_SUPPORT":
      return "failed the TLS handshake, since it has TLS turned off. Turn it on, or take TLS out of the MySQL URL.";
    default:
      // The system's error numbers are negative, so this one came from a server that was reached.
      if (Number(error.errno) > 0) return `refused the connection (${code ?? error.errno}). Its error log may say why.`;
      return `cannot be reached (${code ?? "no reply"}). Check the host and port in the MySQL URL, and that it is running.`;
  }
}
