# One file, three images. They share the libraries' layer and the specs, and never each other's code.
FROM python:3.14-slim AS libraries
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
COPY requirements/run.txt /opt/requirements/
# The base image ships no bytecode for the standard library, and a read-only root could never add it.
RUN python -m pip install --only-binary :all: -r /opt/requirements/run.txt \
 && site=$(python -c 'import pathlib, scipy; print(pathlib.Path(scipy.__file__).parent.parent)') \
 && find "$site/scipy" "$site/pyarrow" "$site/sklearn" -type d \( -name tests -o -name include \) -prune -exec rm -r {} + \
 && python -m compileall -q -x 'site-packages|/tests?/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"
ENV HOME=/tmp PYTHONUNBUFFERED=1
WORKDIR /viewrank

# As in a checkout, each package finds the specs two folders above it.
FROM libraries AS checker
COPY docker/entrypoint.py /opt/
COPY shared_specs /opt/shared_specs
COPY checker /opt/checker
RUN python -m compileall -q /opt/checker && chmod -R a+rX /opt
ENV PYTHONPATH=/opt/checker
ENTRYPOINT ["python", "-IS", "/opt/entrypoint.py", "checker"]

FROM libraries AS worker
COPY docker/entrypoint.py /opt/
COPY shared_specs /opt/shared_specs
COPY worker /opt/worker
RUN python -m compileall -q /opt/worker && chmod -R a+rX /opt
ENV PYTHONPATH=/opt/worker
ENTRYPOINT ["python", "-IS", "/opt/entrypoint.py", "worker"]

# The worker's package with PyVO, Jinja and Matplotlib, for the import, fetch and report services.
FROM libraries AS tools
COPY requirements/extras.txt /opt/requirements/
RUN python -m pip install --only-binary :all: -r /opt/requirements/extras.txt
COPY --from=worker /opt /opt
ENV PYTHONPATH=/opt/worker
