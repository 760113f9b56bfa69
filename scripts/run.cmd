@echo off
rem Opens the app, or with "evaluate" runs the command line. Sets up .venv first if need be.
setlocal
where /q py && (set "python=py -3") || (set "python=python")
%python% "%~dp0environment.py" app "%~dp0..\main.py" %*
