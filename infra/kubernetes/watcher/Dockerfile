# From the repository's root: docker build -f infra/kubernetes/watcher/Dockerfile -t IMAGE .
FROM --platform=$BUILDPLATFORM node:24-slim AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --omit=dev --ignore-scripts
COPY functions functions
COPY infra infra
COPY shared shared
# The files of your own controllers, under functions/, with spaces between them.
ARG CONTROLLERS
RUN node infra/kubernetes/watcher/bundle.ts /watcher $CONTROLLERS

FROM node:24-slim
COPY --from=build /watcher /watcher
USER 1000
ENTRYPOINT ["node", "/watcher/index.mjs"]
