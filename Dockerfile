# The GitHub App. See docs/app.md.
FROM python:3.13-slim

COPY locks/server.txt /src/
RUN pip install --no-cache-dir --require-hashes --only-binary=:all: --no-deps --requirement /src/server.txt

COPY LICENSE README.md pyproject.toml setup.cfg /src/
COPY hooks /src/hooks
COPY kcojit /src/kcojit
COPY server /src/server
RUN pip install --no-cache-dir --no-index --no-deps --no-build-isolation /src && rm -r /src

RUN useradd --uid 1000 --no-create-home kcojit && install -d -o kcojit /data
USER 1000
WORKDIR /data
VOLUME /data

EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["kcojit"]
CMD ["serve", "--host", "0.0.0.0"]
