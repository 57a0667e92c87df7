# The command as an image. It also serves as `--image`: node, chroot and sleep are on its PATH.
# Both stages use one base, because the code cache only fits the Node.js that built it.
ARG BASE=node:22-slim

FROM ${BASE} AS build
WORKDIR /opt/nodetailor
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && rm -r dist/index.js dist/types

FROM ${BASE}
COPY --from=build /opt/nodetailor/LICENSE /opt/nodetailor/
COPY --from=build /opt/nodetailor/dist /opt/nodetailor/dist
RUN ln -s /opt/nodetailor/dist/nodetailor.cjs /usr/local/bin/nodetailor \
  && install -d -o 1000 -g 1000 /work \
  && nodetailor --version && command -v chroot && command -v sleep
# The base image's `node` user, as a number so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["nodetailor"]
CMD ["--help"]
