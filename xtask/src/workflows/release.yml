<% header %>
name: <% title %>

on:
  push:
    tags: ['v[0-9]*']

concurrency:
  group: <% group %>-${{ github.ref }}
  cancel-in-progress: false

#% include "build"

#% include "publish"
