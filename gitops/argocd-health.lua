-- The health of a NodeProfile, for Argo CD. It needs none of the libraries that Argo CD leaves out by default.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, progressing, degraded = conditions.Ready, conditions.Progressing, conditions.Degraded

local function health(state, condition)
  return { status = state, message = condition.reason .. ": " .. (condition.message or "") }
end

if status.observedGeneration ~= obj.metadata.generation or not (ready and progressing and degraded) then
  return { status = "Progressing", message = "Waiting for the nodetailor controller to read the profile" }
end
if degraded.status == "True" then
  return health("Degraded", degraded)
end
if obj.metadata.deletionTimestamp then
  return { status = "Progressing", message = "Restoring the nodes" }
end
if ready.status == "True" then
  return health("Healthy", ready)
end
-- Nothing is wrong, and nothing moves: the rollout is paused, or waits for a window or a held node, say.
if progressing.status == "False" then
  return health("Suspended", progressing)
end
return health("Progressing", progressing)
