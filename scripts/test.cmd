@echo off
rem Runs the tests, with no screen.
setlocal
cd /d "%~dp0.."
where /q py && (set "python=py -3") || (set "python=python")
%python% scripts\environment.py dev -m pytest %*
