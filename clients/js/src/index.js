export { Client, Refused } from "./client.js";
export { ProtocolError, Session } from "./session.js";
