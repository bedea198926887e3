<% header %>
name: <% title %>

on:
  pull_request:
  push:
    branches: [main, master]

concurrency:
  group: <% group %>-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

#% include "build"
#% if tests

#% include "test"
#% endif
