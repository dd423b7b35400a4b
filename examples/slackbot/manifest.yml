# Create a Slack app from this, install it, and give it an app-level token with connections:write.
display_information:
  name: tau
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: tau
oauth_config:
  scopes:
    bot: [app_mentions:read, channels:history, chat:write, im:history]
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events: [app_mention, message.channels, message.im]
