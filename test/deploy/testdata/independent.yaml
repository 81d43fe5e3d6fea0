access: {existingSecret: access}
config:
  max-message-bytes: 134217728
  allowed-host: routes.example.com
