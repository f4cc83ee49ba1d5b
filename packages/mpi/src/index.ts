export { type ChannelRequest, createHostChannel, splitHostChannel } from "./host-channel.ts";
export { broadcastBytes, type JobPlace, joinJob } from "./job.ts";
export { launchedRank } from "./launcher.ts";
