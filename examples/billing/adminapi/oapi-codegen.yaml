package: adminapi
generate: { models: true, client: true }
output-options:
  # The default, Response, is how the API's own messages end.
  response-type-suffix: Reply
  include-operation-ids:
    [SetPlan, CreateToken, SetAccount, Subscribe, TopUp, SetAccountSuspended, CreateKey, RotateKey, GetUsage, ExportUsageHistory]
